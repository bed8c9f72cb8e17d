//! `cargo xtask bench --cliffs`: products of every type, and small models, at each batch size, to find where we are slow.

use super::{Options, Samples, Side};
use crate::consumer::{self, Driver};
use crate::models::{self, MINILM};
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use crate::recipe::Recipe;
use crate::{audio, cache};
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const TOKENS: [&str; 6] = ["1", "2", "4", "8", "32", "128"];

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
    let is_weight = |ty: &&Type| ty.can_quantize() && ![Type::Q8_1, Type::Q8_K].contains(ty);
    let product = |kind: &'static str, shape| move |ty| (format!("{ty}{kind}"), Case::Product(ty, shape));
    let dense = Type::ALL.iter().filter(is_weight).copied().map(product("", [2048, 2048, 1]));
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
    /// A program that prints the seconds for each number of tokens.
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
            command.args(TOKENS);
        } else {
            let driver = Driver::on(&release, library)?;
            command = match self {
                Case::ExpertModel => driver.command("batches", &models::random_experts(Type::Q4_0)?),
                Case::MiniLm => driver.command("batches", &options.models.get(MINILM, Type::F16)?),
                _ => driver.command("vad", &options.data.folder().join(models::SILERO)),
            };
            command.args(["--threads", &threads, "--sizes", &TOKENS.join(" "), "--flash-attention", "on"]);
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
            chosen.push((name, [case.command(options, Side::C)?, case.command(options, Side::Rggml)?]));
        }
    }
    ensure!(!chosen.is_empty(), "the rows are {}", cases().map(|case| case.0).collect::<Vec<_>>().join(", "));
    if options.prepare {
        chosen.iter().flat_map(|row| &row.1).for_each(|command| println!("{}", crate::command::command_line(command)));
        return Ok(());
    }
    println!("Speed-ups over the C library, by tokens. Threads: {}.\n", options.threads);
    println!("| Work | {} | Our cost of 4 tokens, in 1 |", TOKENS.join(" | "));
    println!("|---|{}", "--:|".repeat(TOKENS.len() + 1));
    for (name, mut commands) in chosen {
        let [mut c, mut ours] = [Samples::default(), Samples::default()];
        for _ in 0..options.repeat {
            c.add_run(&mut commands[0])?;
            ours.add_run(&mut commands[1])?;
        }
        let ratios = TOKENS.map(|tokens| c.least(tokens).zip(ours.least(tokens)));
        let cells = ratios.into_iter().chain([ours.least("4").zip(ours.least("1"))]);
        let cells =
            cells.map(|pair| pair.map_or(" - |".to_owned(), |(above, below)| format!(" {:.2} |", above / below)));
        println!("| {name} |{}", cells.collect::<String>());
    }
    Ok(())
}
