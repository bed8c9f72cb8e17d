//! `cargo xtask bench`: the same consumer binary on the C library and on ours, in alternating runs.

mod products;
mod report;
mod rows;

use crate::cache;
use crate::command::{Run, announce};
use crate::consumer::Driver;
use crate::models::Models;
use crate::recipe::{self, Recipe};
use anyhow::{Context, Result, ensure};
use report::Measured;
use rows::{ROWS, Row, Work};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
#[command(after_help = format!("Rows: {}", row_names()))]
pub struct Options {
    /// Runs only the rows whose names contain one of these
    rows: Vec<String>,
    /// Times single matrix products of every type and batch size, in place of the models
    #[arg(long, conflicts_with_all = ["only", "prompt_tokens", "batch"])]
    products: bool,
    /// Runs of each row on each library
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// How many threads compute
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=512))]
    threads: u16,
    /// Times only one of the libraries
    #[arg(long)]
    only: Option<Side>,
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
}

impl Options {
    fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|part| row.contains(part))
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Side {
    C,
    Rggml,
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
        let mut values = self.0.get(name)?.clone();
        values.sort_by(f64::total_cmp);
        Some(values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]))
    }
}

/// A row with everything built.
struct Prepared {
    row: &'static Row,
    model: PathBuf,
    prompt_tokens: usize,
    commands: Vec<(Side, Command)>,
}

pub fn run(options: &Options) -> Result<()> {
    if options.products {
        return products::run(options);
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
    let ceilings = build_ceilings()?;
    if options.prepare {
        for (_, command) in rows.iter().flat_map(|row| &row.commands) {
            println!("{}", crate::command::command_line(command));
        }
        return Ok(());
    }

    announce("Measuring the machine's ceilings");
    let mut samples = Samples::default();
    samples.add_run(Command::new(ceilings).arg(options.threads.to_string()))?;
    let ceiling = |name| samples.median(name).context("a ceiling is missing");
    let ceilings = Work { int8: ceiling("int8")?, float: ceiling("f32")?, bytes: ceiling("bandwidth")? };

    let results: Vec<_> = rows.into_iter().map(|row| measure(row, options.repeat, &ceilings)).collect::<Result<_>>()?;
    report::print(&results, &ceilings, options.threads, options.repeat);
    Ok(())
}

fn row_names() -> String {
    ROWS.iter().map(|row| row.name).collect::<Vec<_>>().join(", ")
}

fn prepare(row: &'static Row, options: &Options) -> Result<Prepared> {
    let model = row.model_file(&options.models)?;
    let prompt_tokens = options.prompt_tokens.map_or(row.prompt_tokens(), usize::from);
    let mut commands = Vec::new();
    for side in options.only.map_or(vec![Side::Rggml, Side::C], |side| vec![side]) {
        let driver = if side == Side::C { Driver::on_oracle(row.release()) } else { Driver::on_ours(row.release()) }?;
        let command = |name| {
            let mut command = driver.command(name, &model);
            command.args(["--threads", &options.threads.to_string(), "--cache", &row.cache.to_string()]);
            command.args(["--flash-attention", if row.flash_attention { "on" } else { "off" }]);
            command.args(["--depth", &row.depth.to_string()]);
            command
        };
        let mut bench = command("bench");
        bench.args(["--prompt-tokens", &prompt_tokens.to_string(), "--batch", &options.batch.to_string()]);
        if row.depth > 0 {
            bench.arg("--state").arg(saved_state(row, command("fill"))?);
        }
        commands.push((side, bench));
    }
    Ok(Prepared { row, model, prompt_tokens, commands })
}

/// A context of the row's depth. Both libraries restore the same one, and its values do not affect the time.
fn saved_state(row: &Row, mut fill: Command) -> Result<PathBuf> {
    let name = format!("states/{}-{}", row.release(), row.name);
    let file = |folder: &Path| folder.join("state.bin");
    let folder = cache::entry(&name, &cache::key((row.depth, row.cache)), |folder| {
        announce(format!("Filling a context with {} tokens", row.depth));
        fill.arg("--state").arg(file(folder)).run()
    })?;
    Ok(file(&folder))
}

fn build_ceilings() -> Result<PathBuf> {
    let recipe = Recipe::read("ceilings")?;
    let key = cache::key((&recipe, recipe::native_target()?));
    Ok(cache::entry("ceilings", &key, |folder| recipe.build(folder, &[]))?.join("ceilings"))
}

fn measure(prepared: Prepared, repeat: u16, ceilings: &Work) -> Result<Measured> {
    let Prepared { row, model, prompt_tokens, mut commands } = prepared;
    announce(format!("Timing {}", row.title));
    // Otherwise the first library to run would pay for the disk.
    io::copy(&mut File::open(&model)?, &mut io::sink())?;
    let (mut c, mut ours) = (Samples::default(), Samples::default());
    for _ in 0..repeat {
        for (side, command) in &mut commands {
            if *side == Side::C { &mut c } else { &mut ours }.add_run(command)?;
        }
    }
    Ok(Measured { row, c, ours, best_rates: row.work(&model, prompt_tokens)?.map(|work| work.best_rate(ceilings)) })
}
