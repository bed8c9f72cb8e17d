//! `cargo xtask bench --arm`: instructions and modelled cycles on emulated CPUs, against the consumers' own builds.

use super::Options;
use super::trace::{self, Trace};
use crate::command::{announce, command_line};
use crate::consumer::Driver;
use crate::library::{self, Library};
use crate::machine::{CORTEX_A53, CORTEX_A76, Cpu, MAX, Machine};
use crate::models::{self, WHISPER_TINY};
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use crate::{cache, phone};
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

struct Phone {
    cpu: &'static Cpu,
    /// LLVM's models of the cores that have these instructions.
    cores: &'static [&'static str],
}

const PHONES: [Phone; 3] = [
    Phone { cpu: &CORTEX_A53, cores: &["cortex-a53"] },
    Phone { cpu: &CORTEX_A76, cores: &["neoverse-n1"] },
    Phone { cpu: &MAX, cores: &["neoverse-n2", "neoverse-v2"] },
];

const WORK: [(&str, Type); 6] = [
    (LLAMA_RN, Type::Q4_0),
    (LLAMA_RN, Type::Q4_K),
    (LLAMA_RN, Type::Q8_0),
    (LLAMA_RN, Type::IQ4_XS),
    (WHISPER_RN, Type::F16),
    (WHISPER_RN, Type::Q5_1),
];

const GENERATED_TOKENS: u16 = 2;
const AUDIO_FRAMES: u16 = 192;

pub fn run(options: &Options) -> Result<()> {
    let all = PHONES.iter().flat_map(|phone| WORK.map(|(release, ty)| Run { phone, release, ty }));
    let chosen: Vec<_> = all.clone().filter(|run| options.wants(&run.name())).collect();
    ensure!(!chosen.is_empty(), "the rows are {}", all.map(|run| run.name()).collect::<Vec<_>>().join(", "));
    let mut rows = Vec::new();
    for run in chosen {
        let commands = run.commands(options)?;
        if options.prepare {
            commands.iter().for_each(|(command, _)| println!("{}", command_line(command)));
        } else {
            announce(format!("Emulating {}", run.name()));
            rows.extend(run.measure(options, commands)?);
        }
    }
    if !options.prepare {
        println!("\nModelled, on one thread. Millions for a token, or for a frame of whisper's encoder.");
        println!("A ratio above 1 means that rggml needs fewer.\n");
        println!(
            "| Work | Core | Prompt or encoder: instructions | Ratio | Cycles | Ratio \
             | Generation or decoder: instructions | Ratio | Cycles | Ratio |"
        );
        println!("|---|---|{}\n{}", "--:|".repeat(8), rows.join("\n"));
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Run {
    phone: &'static Phone,
    release: &'static str,
    ty: Type,
}

impl Run {
    fn name(&self) -> String {
        let model = if self.release == LLAMA_RN { "llama" } else { "whisper" };
        format!("{}-{model}-{}", self.phone.cpu.isa, self.ty).to_lowercase()
    }

    fn prompt_tokens(&self, options: &Options) -> u16 {
        if self.release == LLAMA_RN { options.prompt_tokens.unwrap_or(64) } else { AUDIO_FRAMES }
    }

    /// The C library's run and ours, each with the library that it runs on.
    fn commands(&self, options: &Options) -> Result<[(Command, PathBuf); 2]> {
        let (release, machine) = (package::release(self.release)?, Machine::Emulated(self.phone.cpu));
        let (model, flash_attention, length) = match self.release {
            LLAMA_RN => (models::random_eighth_of_1b(self.ty)?, "on", "--prompt-tokens"),
            _ => (options.models.get(WHISPER_TINY, self.ty)?, "off", "--frames"),
        };
        let command = |library: Library| -> Result<_> {
            let mut command = Driver::on(&release, library.clone())?.command("bench", &model);
            command.args(["--flash-attention", flash_attention, "--batch", &options.batch.to_string()]);
            command.args([length, &self.prompt_tokens(options).to_string()]);
            command.args(["--tokens", &GENERATED_TOKENS.to_string()]);
            Ok((command, library.path))
        };
        Ok([command(phone::consumers_build(&release, self.phone.cpu)?)?, command(library::ours(&release, machine)?)?])
    }

    /// A row of the table for each core.
    fn measure(&self, options: &Options, [c, ours]: [(Command, PathBuf); 2]) -> Result<Vec<String>> {
        let plugin = trace::plugin()?;
        let tokens = [self.prompt_tokens(options), GENERATED_TOKENS];
        // Counts do not depend on the load, so both libraries run at once.
        let [c, ours] = thread::scope(|scope| {
            let plugin = &plugin;
            let start = |side, run| scope.spawn(move || self.costs(side, run, plugin, tokens));
            [start("c", c), start("rggml", ours)].map(|thread| thread.join().expect("measuring does not panic"))
        });
        let row = |((core, c), ours): ((&&str, Vec<f64>), Vec<f64>)| {
            let cells = c.iter().zip(ours).map(|(c, ours)| format!(" {:.2} | {:.2}× |", ours / 1e6, c / ours));
            format!("| {} | {core} |{}", self.name(), cells.collect::<String>())
        };
        Ok(self.phone.cores.iter().zip(c?).zip(ours?).map(row).collect())
    }

    /// For each core, the instructions and cycles of a token in each phase.
    fn costs(
        &self,
        side: &str,
        (mut command, library): (Command, PathBuf),
        plugin: &Path,
        tokens: [u16; 2],
    ) -> Result<Vec<Vec<f64>>> {
        let key = cache::key((command_line(&command), fs::read(library)?, fs::read(plugin)?));
        let name = format!("traces/{}-{side}", self.name());
        let folder = cache::entry(&name, &key, |folder| trace::record(&mut command, plugin, folder))?;
        let of_core = |core: &&str| {
            let mut costs = Vec::new();
            for (phase, tokens) in tokens.into_iter().enumerate() {
                let trace = Trace::read(&folder, phase)?;
                costs.extend([trace.instructions as f64, trace.cycles(core)?].map(|cost| cost / f64::from(tokens)));
            }
            Ok(costs)
        };
        self.phone.cores.iter().map(of_core).collect()
    }
}
