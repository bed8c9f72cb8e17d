//! `cargo xtask bench --cliffs`: products of every type, and small models, at each batch size, to find where we are slow.

use super::{Options, Side, median};
use crate::command::command_line;
use crate::consumer::{self, Driver};
use crate::models::{self, MINILM};
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use crate::recipe::Recipe;
use crate::{audio, cache};
use anyhow::{Context, Result, ensure};
use rggml_quant::Type;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

const TOKENS: [usize; 6] = [1, 2, 4, 8, 32, 128];
/// Each library's passes at each size, for one `--repeat`.
const TURNS: u16 = 3;

#[derive(Clone, Copy)]
enum Case {
    /// The weights' depth, outputs and experts.
    Product(Type, [u32; 3]),
    Chain,
    ExpertModel,
    MiniLm,
    Silero,
}

fn cases() -> impl Iterator<Item = (String, Case)> {
    let product = |kind: &'static str, shape| move |ty| (format!("{ty}{kind}"), Case::Product(ty, shape));
    let dense = super::weight_types().map(product("", [2048, 2048, 1]));
    let experts = [Type::Q4_0, Type::Q4_K, Type::MXFP4].map(product(" experts", [1024, 512, 32]));
    let vision = [Type::F16, Type::Q8_0].map(product(" vision", [1152, 4304, 1]));
    let models = [
        ("chain", Case::Chain),
        ("expert model", Case::ExpertModel),
        ("MiniLM", Case::MiniLm),
        ("Silero VAD", Case::Silero),
    ];
    dense.chain(experts).chain(vision).chain(models.map(|(name, case)| (name.to_owned(), case)))
}

impl Case {
    fn sizes(self) -> &'static [usize] {
        if matches!(self, Case::Silero) { &TOKENS[..1] } else { &TOKENS }
    }

    /// A program that answers each number of tokens on its input with the seconds that they take.
    fn command(self, options: &Options, side: Side) -> Result<Command> {
        let release = package::release(if matches!(self, Case::Silero) { WHISPER_RN } else { LLAMA_RN })?;
        let (library, threads) = (options.library(&release, side)?, options.threads.to_string());
        let mut command;
        if let Case::Product(..) | Case::Chain = self {
            command = library.command(&consumer::program("products", Recipe::read("products")?, &release, &library)?);
            command.arg(threads);
            if let Case::Product(ty, shape) = self {
                command
                    .arg(random_row(ty, shape[0] as usize)?)
                    .args([ty.id()].iter().chain(&shape).map(u32::to_string));
            } else {
                command.arg("chain");
            }
        } else {
            let driver = Driver::on(&release, library)?;
            command = match self {
                Case::ExpertModel => driver.command("batches", &models::random_experts(Type::Q4_0)?),
                Case::MiniLm => driver.command("batches", &options.models.get(MINILM, Type::F16)?),
                _ => driver.command("vad", &options.data.folder().join(models::SILERO)),
            };
            command.args(["--threads", &threads, "--flash-attention", "on"]);
            command.args(["--embeddings", if matches!(self, Case::MiniLm) { "on" } else { "off" }]);
            command.args(["--time", "on", "--audio"]).arg(audio::speech()?);
        }
        options.limit(&mut command);
        Ok(command)
    }
}

/// A file with one row of weights. The C library would take most of a minute to prepare its IQ quantisers.
fn random_row(ty: Type, len: usize) -> Result<PathBuf> {
    let folder = cache::entry(&format!("rows/{ty}-{len}"), "", |folder| {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<_> = (0..len).map(|_| random.f32() - random.f32()).collect();
        let mut row = vec![0; ty.row_bytes(len)];
        rggml_quant::quantize_rows(ty, &values, &mut row, len, Some(&vec![1.0; len]));
        Ok(fs::write(folder.join("row"), row)?)
    })?;
    Ok(folder.join("row"))
}

pub fn run(options: &Options) -> Result<()> {
    let mut chosen = Vec::new();
    for (name, case) in cases().filter(|(name, _)| options.wants(name)) {
        if matches!(case, Case::Silero) && !options.data.folder().join(models::SILERO).is_file() {
            eprintln!("skipped {name}: {} is not in {}; see --data", models::SILERO, options.data.folder().display());
        } else {
            chosen.push((name, case, [case.command(options, Side::C)?, case.command(options, Side::Rggml)?]));
        }
    }
    ensure!(!chosen.is_empty(), "the rows are {}", cases().map(|case| case.0).collect::<Vec<_>>().join(", "));
    if options.prepare {
        chosen.iter().flat_map(|row| &row.2).for_each(|command| println!("{}", command_line(command)));
        return Ok(());
    }
    println!("Speed-ups over the C library, by tokens. Threads: {}.\n", options.threads);
    println!("| Work | {} | Our cost of 4 tokens, in 1 |", TOKENS.map(|tokens| tokens.to_string()).join(" | "));
    println!("|---|{}", "--:|".repeat(TOKENS.len() + 1));
    for (name, case, [c, ours]) in chosen {
        let cells = compare(case.sizes(), Timer::start(c)?, Timer::start(ours)?, options.repeat)?;
        let cells = cells.map(|ratios| if ratios.is_empty() { "-".into() } else { format!("{:.2}", median(ratios)) });
        println!("| {name} | {} |", cells.join(" | "));
    }
    Ok(())
}

/// The ratios behind each cell of a row. A shared machine's speed changes within a second, so each ratio is of two
/// passes that follow each other.
fn compare(sizes: &[usize], mut c: Timer, mut ours: Timer, repeat: u16) -> Result<[Vec<f64>; TOKENS.len() + 1]> {
    let mut cells: [Vec<f64>; TOKENS.len() + 1] = Default::default();
    for _ in 0..usize::from(repeat) * usize::from(TURNS) {
        for (cell, &tokens) in cells.iter_mut().zip(sizes) {
            cell.push(c.seconds(tokens)? / ours.seconds(tokens)?);
        }
        if sizes.contains(&4) {
            cells[TOKENS.len()].push(ours.seconds(4)? / ours.seconds(1)?);
        }
    }
    c.child.wait()?;
    ours.child.wait()?;
    Ok(cells)
}

/// A case's program, waiting for its turn.
struct Timer {
    command: Command,
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Timer {
    fn start(mut command: Command) -> Result<Timer> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Timer { command, child, answers })
    }

    fn seconds(&mut self, tokens: usize) -> Result<f64> {
        let mut ask = || -> Result<f64> {
            let mut answer = String::new();
            writeln!(self.child.stdin.as_ref().expect("it is piped"), "{tokens}")?;
            self.answers.read_line(&mut answer)?;
            Ok(answer.trim().parse()?)
        };
        ask().with_context(|| format!("`{}` gave no time for {tokens} tokens", command_line(&self.command)))
    }
}
