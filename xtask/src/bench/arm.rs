//! `cargo xtask bench --arm`: instructions and modelled cycles on emulated CPUs, against the consumers' own builds.

use super::trace::{self, Trace};
use super::{Options, Side};
use crate::command::{announce, command_line};
use crate::consumer::{self, Driver};
use crate::library::{self, Library};
use crate::machine::{ARM32, CORTEX_A15, CORTEX_A53, CORTEX_A76, Cpu, MAX, Machine, SME_WITH_SVE};
use crate::models::{self, Shape, WHISPER_TINY};
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use crate::recipe::Recipe;
use crate::{cache, phone};
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

struct Phone {
    cpu: &'static Cpu,
    /// The instruction set that we choose on these cores.
    isa: &'static str,
    /// LLVM's own models of them. Its other phone cores are aliases, or like the Oryon lack instructions.
    /// N1, N2 and V2 are the Cortex-A76, A710 and X3 of servers.
    cores: &'static [&'static str],
}

const PHONES: [Phone; 6] = [
    Phone { cpu: &CORTEX_A15, isa: "neon", cores: &["cortex-a57"] },
    Phone { cpu: &CORTEX_A53, isa: "neon", cores: &["cortex-a53"] },
    Phone { cpu: &CORTEX_A76, isa: "dotprod", cores: &["cortex-a55", "neoverse-n1"] },
    Phone { cpu: &MAX, isa: "bf16", cores: &["cortex-a510", "neoverse-n2", "neoverse-v2"] },
    Phone { cpu: &SME_WITH_SVE, isa: "sme", cores: &["c1-ultra"] },
    Phone { cpu: &SME_WITH_SVE, isa: "sme2", cores: &["c1-ultra"] },
];

impl Phone {
    /// Only whisper.rn ships for such a phone.
    fn is_32_bit(&self) -> bool {
        self.cpu.target == ARM32
    }

    fn name(&self, isa: &str) -> String {
        format!("{}{isa}", if self.is_32_bit() { "arm32_" } else { "" })
    }
}

#[derive(Clone, Copy)]
enum Work {
    Llama(Type),
    Qwen35,
    Whisper(Type),
    SigLip,
    /// One matrix of 2,048 by 2,048.
    Product(Type),
}

fn every_work() -> impl Iterator<Item = Work> + Clone {
    let llamas = [Type::Q4_0, Type::Q4_K, Type::Q8_0, Type::IQ4_XS].map(Work::Llama);
    let others = [Work::Qwen35, Work::Whisper(Type::F16), Work::Whisper(Type::Q5_1), Work::SigLip];
    llamas.into_iter().chain(others).chain(super::weight_types().map(Work::Product))
}

const GENERATED_TOKENS: u16 = 2;
const AUDIO_FRAMES: u16 = 192;
const IMAGE_PATCHES: u16 = 256;

pub fn run(options: &Options) -> Result<()> {
    ensure!(options.only.iter().all(|&side| side == Side::Rggml), "with --arm, --only takes rggml alone");
    let all = PHONES.iter().flat_map(|phone| every_work().map(move |work| Run { phone, work }));
    let all = all.filter(|run| !run.phone.is_32_bit() || matches!(run.work, Work::Whisper(_) | Work::Product(_)));
    let chosen: Vec<_> = all.clone().filter(|run| options.wants(&run.name())).collect();
    ensure!(!chosen.is_empty(), "the rows are {}", all.map(|run| run.name()).collect::<Vec<_>>().join(", "));
    if !options.prepare {
        println!("Modelled, on one thread. Millions for a token, or for a frame or a patch of an encoder.");
        println!("A ratio above 1 means that rggml needs fewer.\n");
        println!(
            "| Work | Core | Prompt or encoder: instructions | Ratio | Cycles | Ratio \
             | Generation or decoder: instructions | Ratio | Cycles | Ratio |"
        );
        println!("|---|---|{}", "--:|".repeat(8));
    }
    for run in chosen {
        let commands = run.commands(options)?;
        if options.prepare {
            commands.iter().for_each(|(command, _)| println!("{}", command_line(command)));
        } else {
            println!("{}", run.measure(options, commands)?.join("\n"));
        }
    }
    Ok(())
}

impl Work {
    fn name(self) -> String {
        match self {
            Work::Llama(ty) => format!("llama-{ty}"),
            Work::Qwen35 => "qwen3.5-q4_0".to_owned(),
            Work::Whisper(ty) => format!("whisper-{ty}"),
            Work::SigLip => "siglip-f16".to_owned(),
            Work::Product(ty) => format!("product-{ty}"),
        }
        .to_lowercase()
    }

    /// What each phase is divided by.
    fn tokens(self, options: &Options) -> Vec<u16> {
        let prompt = options.prompt_tokens.unwrap_or(64);
        match self {
            Work::Llama(_) | Work::Qwen35 => vec![prompt, GENERATED_TOKENS],
            Work::Whisper(_) => vec![AUDIO_FRAMES, GENERATED_TOKENS],
            Work::SigLip => vec![IMAGE_PATCHES],
            Work::Product(_) => vec![prompt, 1],
        }
    }
}

#[derive(Clone, Copy)]
struct Run {
    phone: &'static Phone,
    work: Work,
}

impl Run {
    fn name(&self) -> String {
        format!("{}-{}", self.phone.name(self.phone.isa), self.work.name())
    }

    /// The C library's run and ours, each with the library that it runs on.
    fn commands(&self, options: &Options) -> Result<[(Command, PathBuf); 2]> {
        let is_whisper = matches!(self.work, Work::Whisper(_));
        let release = package::release(if is_whisper || self.phone.is_32_bit() { WHISPER_RN } else { LLAMA_RN })?;
        let tokens = Vec::from_iter(self.work.tokens(options).iter().map(u16::to_string));
        let command = |library: Library| -> Result<_> {
            let usual = |model: PathBuf| -> Result<_> {
                let mut command = Driver::on(&release, library.clone())?.command("bench", &model);
                command.args([if is_whisper { "--frames" } else { "--prompt-tokens" }, &tokens[0]]);
                command.args(["--tokens", &tokens[1], "--batch", &options.batch.to_string()]);
                command.args(["--flash-attention", if is_whisper { "off" } else { "on" }]);
                Ok(command)
            };
            let command = match self.work {
                Work::Llama(ty) => usual(models::random_eighth_of_1b(ty)?)?,
                Work::Qwen35 => usual(Shape::SixthOfQwen35.file()?)?,
                Work::Whisper(ty) => usual(options.models.get(WHISPER_TINY, ty)?)?,
                Work::SigLip => {
                    let driver = Driver::of_project("vision", &release, library.clone())?;
                    let mut command = driver.command("bench", &Shape::SixthOfSigLip.file()?);
                    command.args(["--flash-attention", "on"]);
                    command
                }
                Work::Product(ty) => {
                    let program = consumer::program("one_product", Recipe::read("one_product")?, &release, &library)?;
                    let mut command = library.command(&program);
                    command.arg(ty.id().to_string()).args(&tokens);
                    command
                }
            };
            Ok((command, library.path))
        };
        let c = command(phone::consumers_build(&release, self.phone.cpu)?)?;
        let mut ours = command(library::ours(&release, Machine::Emulated(self.phone.cpu))?)?;
        ours.0.env("RGGML_ISA", self.phone.isa);
        Ok([c, ours])
    }

    /// A row of the table for each core.
    fn measure(&self, options: &Options, [c, ours]: [(Command, PathBuf); 2]) -> Result<Vec<String>> {
        let (plugin, tokens) = (trace::plugin(self.phone.cpu)?, self.work.tokens(options));
        // Phones that differ only in our instruction set share the C library's trace.
        let names = [
            format!("{}-{}-c", self.phone.name(self.phone.cpu.isa), self.work.name()),
            format!("{}-rggml", self.name()),
        ];
        let costs = |side: usize, run| self.costs(&names[side], run, &plugin, &tokens, self.most_samples(options));
        // Counts do not depend on the load, so both libraries run at once.
        let (c, ours) = thread::scope(|scope| {
            let c = options.only.is_empty().then(|| scope.spawn(|| costs(0, c)));
            let ours = costs(1, ours);
            (c.map(|thread| thread.join().expect("measuring does not panic")), ours)
        });
        let c = c.transpose()?;
        let row = |(index, (core, ours)): (usize, (&&str, Vec<f64>))| {
            let cell = |(i, ours): (usize, &f64)| match &c {
                Some(c) => format!(" {:.4} | {:.2}× |", ours / 1e6, c[index][i] / ours),
                None => format!(" {:.4} | - |", ours / 1e6),
            };
            format!("| {} | {core} |{}", self.name(), ours.iter().enumerate().map(cell).collect::<String>())
        };
        Ok(self.phone.cores.iter().zip(ours?).enumerate().map(row).collect())
    }

    /// Modelling is slow, and a single product's few loops need still fewer samples, unless they differ as SME's do.
    fn most_samples(&self, options: &Options) -> usize {
        match self.work {
            _ if options.all_samples => usize::MAX,
            Work::Product(_) if !self.phone.isa.starts_with("sme") => 48,
            _ => 144,
        }
    }

    /// For each core, the instructions and cycles of a token in each phase.
    fn costs(
        &self,
        name: &str,
        (mut command, library): (Command, PathBuf),
        plugin: &Path,
        tokens: &[u16],
        most_samples: usize,
    ) -> Result<Vec<Vec<f64>>> {
        let key = cache::key((command_line(&command), fs::read(library)?, fs::read(plugin)?));
        let folder = cache::entry(&format!("traces/{name}"), &key, |folder| {
            announce(format!("Emulating {name}"));
            trace::record(&mut command, plugin, folder)
        })?;
        let of_core = |core: &&str| {
            let mut costs = Vec::new();
            for (phase, &tokens) in tokens.iter().enumerate() {
                let trace = Trace::read(self.phone.cpu, &folder, phase, most_samples)?;
                let whole = [trace.instructions as f64, trace.cycles(core, &folder)?];
                costs.extend(whole.map(|cost| cost / f64::from(tokens)));
            }
            Ok(costs)
        };
        self.phone.cores.iter().map(of_core).collect()
    }
}
