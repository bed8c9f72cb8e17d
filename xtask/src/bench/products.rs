//! `cargo xtask bench --products`: single matrix products of every type and batch size, to find where we are slow.

use super::{Options, Samples};
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use crate::{consumer, library};
use anyhow::{Context, Result, ensure};
use rggml_quant::Type;

const TOKENS: [&str; 6] = ["1", "2", "4", "8", "32", "128"];

/// A name, a type, and the weights' depth, outputs and experts.
fn cases() -> impl Iterator<Item = (String, Type, [u32; 3])> {
    let is_weight = |ty: &&Type| ty.can_quantize() && ![Type::Q8_1, Type::Q8_K].contains(ty);
    let dense = Type::ALL.iter().filter(is_weight).map(|&ty| (ty.to_string(), ty, [2048, 2048, 1]));
    let experts = [Type::Q4_0, Type::Q4_K, Type::MXFP4].map(|ty| (format!("{ty} experts"), ty, [1024, 512, 32]));
    let vision = [Type::F16, Type::Q8_0].map(|ty| (format!("{ty} vision"), ty, [1152, 4304, 1]));
    dense.chain(experts).chain(vision)
}

pub fn run(options: &Options) -> Result<()> {
    let chosen: Vec<_> = cases().filter(|(name, ..)| options.wants(name)).collect();
    ensure!(!chosen.is_empty(), "the products are {}", cases().map(|case| case.0).collect::<Vec<_>>().join(", "));
    let release = package::release(LLAMA_RN)?;
    let libraries = [library::oracle(&release)?, library::ours(&release)?];
    let program = consumer::program("products", Recipe::read("products")?, &release, &libraries[0])?;
    if options.prepare {
        return Ok(());
    }
    println!("Speed-ups over the C library, by tokens. Threads: {}.\n", options.threads);
    println!("| Weights | {} | Our cost of 4 tokens, in 1 |", TOKENS.join(" | "));
    println!("|---|{}", "--:|".repeat(TOKENS.len() + 1));
    for (name, ty, shape) in chosen {
        let mut samples = [Samples::default(), Samples::default()];
        for _ in 0..options.repeat {
            for (library, samples) in libraries.iter().zip(&mut samples) {
                let numbers = [options.threads.into(), ty.id()].into_iter().chain(shape).map(|n| n.to_string());
                samples.add_run(library::command_on(library, &program).args(numbers).args(TOKENS))?;
            }
        }
        let seconds = |side: usize, tokens| samples[side].median(tokens).context("a time is missing");
        print!("| {name} |");
        for tokens in TOKENS {
            print!(" {:.2} |", seconds(0, tokens)? / seconds(1, tokens)?);
        }
        println!(" {:.2} |", seconds(1, "4")? / seconds(1, "1")?);
    }
    Ok(())
}
