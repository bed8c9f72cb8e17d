//! `cargo xtask bench`: the same consumer binary on the C library and on ours, in alternating runs.

mod arm;
mod chart;
mod cliffs;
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
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use anyhow::{Context, Result, ensure};
use report::Measured;
use rggml_codegen::Release;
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
    /// Counts instructions and models cycles on three emulated ARM CPUs, in place of timing this one
    #[arg(long, conflicts_with_all = ["cliffs", "avx2", "chart", "only", "repeat", "threads"])]
    arm: bool,
    /// Limits our library and the C one to AVX2, and leaves out upstream's
    #[arg(long)]
    avx2: bool,
    /// Draws the speed-ups in an SVG file
    #[arg(long, value_name = "FILE", conflicts_with = "only")]
    chart: Option<PathBuf>,
    /// Runs of each row on each library
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// How many threads compute
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=512))]
    threads: u16,
    /// Times only these libraries
    #[arg(long, value_delimiter = ',')]
    only: Vec<Side>,
    /// The length of llama.cpp's prompts [default: 512, or 256 after 4,096 tokens]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    prompt_tokens: Option<u16>,
    /// How many of the prompt's tokens llama.cpp gets at once
    #[arg(long, default_value_t = 512, value_parser = clap::value_parser!(u16).range(1..=512))]
    batch: u16,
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
        for line in command.stderr(io::stderr()).read()?.lines() {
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
}

pub fn run(options: &Options) -> Result<()> {
    if options.arm {
        return arm::run(options);
    }
    if options.cliffs {
        return cliffs::run(options);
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
        for (_, command) in rows.iter().flat_map(|row| &row.commands) {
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
    let model = row.model_file(&options.models)?;
    let prompt_tokens = options.prompt_tokens.map_or(row.prompt_tokens(), usize::from);
    let mut commands = Vec::new();
    for side in [Side::Rggml, Side::C, Side::Upstream] {
        let exists = side != Side::Upstream || (row.release == LLAMA_RN && !options.avx2);
        if !exists || !(options.only.is_empty() || options.only.contains(&side)) {
            continue;
        }
        let release = package::release(row.release)?;
        let driver = match side {
            Side::Upstream => Driver::on_upstream()?,
            _ => Driver::on(&release, options.library(&release, side)?)?,
        };
        let command = |name| {
            let mut command = driver.command(name, &model);
            command.args(["--threads", &options.threads.to_string(), "--cache", &row.cache.to_string()]);
            command.args(["--flash-attention", if row.flash_attention { "on" } else { "off" }]);
            options.limit(&mut command);
            command.args(["--depth", &row.depth.to_string()]);
            command
        };
        let mut bench = command("bench");
        bench.args(["--prompt-tokens", &prompt_tokens.to_string(), "--batch", &options.batch.to_string()]);
        if row.depth > 0 {
            bench.arg("--state").arg(saved_state(row, side, command("fill"))?);
        }
        commands.push((side, bench));
    }
    Ok(Prepared { row, model, prompt_tokens, commands })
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
    let Prepared { row, model, prompt_tokens, mut commands } = prepared;
    announce(format!("Timing {}", row.title));
    // Otherwise the first library to run would pay for the disk.
    io::copy(&mut File::open(&model)?, &mut io::sink())?;
    let mut samples: [Samples; 3] = Default::default();
    for _ in 0..repeat {
        for (side, command) in &mut commands {
            samples[*side as usize].add_run(command)?;
        }
    }
    let [c, ours, upstream] = samples;
    Ok(Measured { row, c, ours, upstream, work: row.work(&model, prompt_tokens)? })
}
