//! `cargo xtask bench`: the same consumer binary on the C library and on ours, in alternating runs.

mod arm;
mod chart;
mod cliffs;
mod llvm;
mod ops;
mod profile;
mod report;
mod rows;
mod special_values;
mod trace;

use crate::cache;
use crate::command::{Run, announce};
use crate::consumer::Driver;
use crate::library::{self, Library};
use crate::machine::Machine::Host;
use crate::models::{Data, Models};
use crate::package;
use crate::recipe::Recipe;
use anyhow::{Context, Result, ensure};
use report::Measured;
use rggml_codegen::Release;
use rggml_quant::Type;
use rows::{ROWS, Row, Work};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
#[command(after_help = format!("Rows: {}", row_names()))]
pub struct Options {
    /// Runs only the rows whose names contain one of these
    rows: Vec<String>,
    /// Times products of every type, and some small models, at each batch size, in place of the usual rows
    #[arg(long, conflicts_with_all = ["only", "prompt_tokens", "batch", "chart"])]
    cliffs: bool,
    /// Times our kernels on NaN, infinity and subnormal values beside ordinary ones, in place of the usual rows
    #[arg(long, conflicts_with_all = ["cliffs", "arm", "only", "prompt_tokens", "batch", "chart"])]
    special_values: bool,
    /// Times upstream's speed cases of every op, or those with the given ops and numbers, in place of the usual rows
    #[arg(long, conflicts_with_all = ["cliffs", "special_values", "arm", "upstream", "profile", "only", "prompt_tokens", "batch", "chart"])]
    ops: bool,
    /// Includes the cases that are sized for a GPU, of which one can take minutes
    #[arg(long, requires = "ops")]
    all_cases: bool,
    /// Counts instructions and models cycles on three emulated ARM CPUs, in place of timing this one
    #[arg(long, conflicts_with_all = ["cliffs", "avx2", "chart", "repeat", "threads"])]
    arm: bool,
    /// Limits our library and the C one to AVX2
    #[arg(long)]
    avx2: bool,
    /// Also times the newest upstream llama.cpp on the language models. It takes minutes to build
    #[arg(long, conflicts_with_all = ["cliffs", "special_values", "arm", "avx2", "only"])]
    upstream: bool,
    /// Also reports our time outside products and attention, and our cost of four tokens at once
    #[arg(long, conflicts_with_all = ["cliffs", "special_values", "arm"])]
    profile: bool,
    /// Draws the speed-ups in an SVG file
    #[arg(long, value_name = "FILE", conflicts_with = "only")]
    chart: Option<PathBuf>,
    /// Runs of each row on each library
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// How many threads compute
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=512))]
    threads: u16,
    /// Times only these libraries. With --arm it can only leave out the C library
    #[arg(long, value_delimiter = ',')]
    only: Vec<Side>,
    /// The length of llama.cpp's prompts [default: 512, or 256 after 4,096 tokens]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    prompt_tokens: Option<u16>,
    /// How many of the prompt's tokens llama.cpp gets at once
    #[arg(long, default_value_t = 512, value_parser = clap::value_parser!(u16).range(1..=512))]
    batch: u16,
    /// Models every sample of the emulated runs, which is up to forty times slower and varies less
    #[arg(long, requires = "arm")]
    all_samples: bool,
    /// Builds everything and prints each run's command, for a profiler, but times nothing
    #[arg(long)]
    prepare: bool,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    data: Data,
}

impl Options {
    fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|part| row.contains(part))
    }

    fn times(&self, side: Side, row: &Row) -> bool {
        let exists = side != Side::Upstream || (row.is_language_model() && !self.avx2);
        exists && if self.only.is_empty() { side != Side::Upstream || self.upstream } else { self.only.contains(&side) }
    }

    fn library(&self, release: &Release, side: Side) -> Result<Library> {
        match side {
            Side::Rggml => library::ours(release, Host),
            _ if self.avx2 => library::oracle_built_with(release, Host, "-avx2", &[("FLAGS", &format!("-O3;{AVX2}"))]),
            _ => library::oracle(release, Host),
        }
    }

    fn limit(&self, command: &mut Command) {
        command.envs(self.avx2.then_some(("RGGML_ISA", "avx2")));
    }
}

const AVX2: &str = "-march=x86-64-v3";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Side {
    /// The ggml that the package vendors
    C,
    Rggml,
    /// The newest ggml, under its own llama.cpp
    Upstream,
}

/// What a program reported, by name, over one or more runs.
#[derive(Default)]
struct Samples(HashMap<String, Vec<f64>>);

impl Samples {
    /// Runs a program that prints a name and a number on each line.
    fn add_run(&mut self, command: &mut Command) -> Result<()> {
        self.add(&command.stderr(io::stderr()).read()?)
    }

    fn add(&mut self, output: &str) -> Result<()> {
        for line in output.lines() {
            let (name, value) = line.split_once(' ').with_context(|| format!("cannot read the result \"{line}\""))?;
            self.0.entry(name.to_owned()).or_default().push(value.parse()?);
        }
        Ok(())
    }

    fn median(&self, name: &str) -> Option<f64> {
        self.0.get(name).cloned().map(median)
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// A row with everything built.
struct Prepared {
    row: &'static Row,
    model: PathBuf,
    prompt_tokens: usize,
    commands: Vec<(Side, Command)>,
    /// For `--profile`: another run of ours, and the one that times four tokens at once.
    profiled: Option<Command>,
    drafts: Option<Command>,
}

/// The types that weights can have in the two current packages.
fn weight_types() -> impl Iterator<Item = Type> + Clone {
    Type::ALL.iter().copied().filter(|ty| ty.can_quantize() && ![Type::Q8_1, Type::Q8_K, Type::F8_E4M3].contains(ty))
}

pub fn run(options: &Options) -> Result<()> {
    if options.arm {
        return arm::run(options);
    }
    if options.cliffs {
        return cliffs::run(options);
    }
    if options.ops {
        return ops::run(options);
    }
    if options.special_values {
        return special_values::run(options);
    }
    for part in &options.rows {
        ensure!(
            ROWS.iter().any(|row| row.name.contains(part)),
            "no row is named like {part}; the rows are {}",
            row_names()
        );
    }
    let is_chosen = |row: &&Row| options.wants(row.name);
    let rows: Vec<_> = ROWS.iter().filter(is_chosen).map(|row| prepare(row, options)).collect::<Result<_>>()?;
    let ceilings = build_ceilings(if options.avx2 { AVX2 } else { "-march=native" })?;
    if options.prepare {
        for command in rows.iter().flat_map(|row| row.commands.iter().map(|(_, command)| command).chain(&row.drafts)) {
            println!("{}", crate::command::command_line(command));
        }
        return Ok(());
    }

    let mut ceilings = Command::new(ceilings);
    ceilings.arg(options.threads.to_string());
    let mut best = Samples::default();
    let mut results = Vec::new();
    for row in rows {
        // What a shared machine gives varies from minute to minute, so the ceilings are measured beside every row.
        best.add_run(&mut ceilings)?;
        results.push(measure(row, options.repeat)?);
    }
    let ceiling = |name| best.median(name).context("a ceiling is missing");
    let ceilings = Work { int8: ceiling("int8")?, float: ceiling("f32")?, bytes: ceiling("bandwidth")? };
    report::print(&results, &ceilings, options.threads, options.repeat);
    if let Some(path) = &options.chart {
        fs::write(path, chart::svg(&results)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn row_names() -> String {
    ROWS.iter().map(|row| row.name).collect::<Vec<_>>().join(", ")
}

fn prepare(row: &'static Row, options: &Options) -> Result<Prepared> {
    let (model, release) = (row.model_file(&options.models)?, package::release(row.release)?);
    let prompt_tokens = row.prompt_tokens(options.prompt_tokens);
    let command = |name, side, project: Option<&str>| -> Result<Command> {
        let driver = match (side, project) {
            (Side::Upstream, _) => Driver::on_upstream()?,
            (_, Some(project)) => Driver::of_project(project, &release, options.library(&release, side)?)?,
            (_, None) => Driver::on(&release, options.library(&release, side)?)?,
        };
        let mut command = driver.command(name, &model);
        command.args(["--threads", &options.threads.to_string(), "--cache", &row.cache.to_string()]);
        command.args(["--flash-attention", if row.flash_attention { "on" } else { "off" }]);
        command.args(["--depth", &row.depth.to_string()]);
        options.limit(&mut command);
        Ok(command)
    };
    let in_context = |side, project| -> Result<Command> {
        let mut bench = command("bench", side, project)?;
        if row.depth > 0 {
            bench.arg("--state").arg(saved_state(row, side, command("fill", side, None)?)?);
        }
        Ok(bench)
    };
    let bench = |side| -> Result<Command> {
        let mut bench = in_context(side, row.own_driver())?;
        let batch = if row.is_language_model() { options.batch.into() } else { prompt_tokens };
        bench.args(["--prompt-tokens", &prompt_tokens.to_string(), "--batch", &batch.to_string()]);
        bench.args(["--tokens", &row.generated_tokens().to_string()]);
        Ok(bench)
    };
    let sides = [Side::Rggml, Side::C, Side::Upstream].into_iter().filter(|&side| options.times(side, row));
    let commands = sides.map(|side| Ok((side, bench(side)?))).collect::<Result<_>>()?;
    let profiled = options.profile.then(|| bench(Side::Rggml)).transpose()?;
    let drafts =
        (options.profile && row.is_language_model()).then(|| in_context(Side::Rggml, Some("drafts"))).transpose()?;
    Ok(Prepared { row, model, prompt_tokens, commands, profiled, drafts })
}

/// A context of the row's depth. Each llama.cpp has its own format, and the values do not affect the time.
fn saved_state(row: &Row, side: Side, mut fill: Command) -> Result<PathBuf> {
    let name = format!("states/{}-{}", if side == Side::Upstream { "upstream" } else { row.release }, row.name);
    let file = |folder: &Path| folder.join("state.bin");
    let folder = cache::entry(&name, &cache::key((row.depth, row.cache)), |folder| {
        announce(format!("Filling a context with {} tokens", row.depth));
        fill.arg("--state").arg(file(folder)).run()
    })?;
    Ok(file(&folder))
}

fn build_ceilings(march: &str) -> Result<PathBuf> {
    let recipe = Recipe::read("ceilings")?;
    let build = |folder: &Path| recipe.build(Host, folder, &[("MARCH", march.as_ref())]);
    Ok(cache::entry("ceilings", &cache::key((&recipe, march, Host.compiler()?)), build)?.join("ceilings"))
}

fn measure(prepared: Prepared, repeat: u16) -> Result<Measured> {
    let Prepared { row, model, prompt_tokens, mut commands, profiled, drafts } = prepared;
    announce(format!("Timing {}", row.title));
    // Otherwise the first library to run would pay for the disk.
    io::copy(&mut File::open(&model)?, &mut io::sink())?;
    let mut samples: [Samples; 3] = Default::default();
    for _ in 0..repeat {
        for (side, command) in &mut commands {
            samples[*side as usize].add_run(command)?;
        }
    }
    let [c, mut ours, upstream] = samples;
    if let Some(mut drafts) = drafts {
        ours.add_run(&mut drafts)?;
    }
    let phases = [("prompt", prompt_tokens), ("generation", row.generated_tokens())];
    let phases: Vec<_> = phases.into_iter().filter(|&(_, tokens)| tokens > 0).collect();
    let rest = profiled.map_or(Ok(Vec::new()), |mut command| profile::run(&mut command, &phases))?;
    Ok(Measured { row, c, ours, upstream, rest, prompt_tokens, work: row.work(&model, prompt_tokens)? })
}
