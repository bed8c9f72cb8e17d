//! The exactness limit on real models: against the same weights in F32, we may diverge little more than the C library.
//!
//! The weights' own quantisation error is ten times the kernels', and would hide it. Widening the weights takes it out.

use super::model_file::ModelFile;
use super::reference::Reference;
use super::{Options, Tally, arm, floats};
use crate::consumer::Driver;
use crate::machine::Machine::{Emulated, Host};
use crate::machine::{CORTEX_A76, Cpu, MAX};
use crate::models::{GPT2, SMOLLM, SMOLLM_360M, short_name};
use crate::package::{self, LLAMA_RN};
use crate::{emulate, phone};
use anyhow::{Result, ensure};
use rggml_quant::Type::{self, F16, IQ4_NL, Q4_0, Q4_K, Q8_0};
use std::path::{Path, PathBuf};
use std::thread;

const FACTOR: f64 = 1.25;
const ALLOWANCE: f64 = 0.0002;

#[derive(Clone, Copy, Debug)]
enum Text {
    Prose,
    Code,
    Licence,
}

impl Text {
    fn path(self) -> Result<PathBuf> {
        Ok(match self {
            Text::Prose => crate::root().join("xtask/src/test/prose.txt"),
            Text::Code => package::named(LLAMA_RN)?.join("cpp/ggml-alloc.c"),
            Text::Licence => "/usr/share/common-licenses/GPL-3".into(),
        })
    }
}

/// How many tokens llama.cpp gets at once. Each size takes other kernels.
type Mode = (&'static str, &'static str);
const PROMPT: Mode = ("as a prompt", "512");
const CHUNKS: Mode = ("in chunks", "12");
const SINGLY: Mode = ("token by token", "1");

/// A library under test, with the instruction set to force on it, and how it reads the text.
struct Run<'a> {
    driver: &'a Driver,
    isa: &'a str,
    mode: Mode,
    /// The driver is for this computer, and runs on this x86-64 CPU instead.
    emulated: Option<emulate::Cpu>,
}

impl<'a> Run<'a> {
    fn new(driver: &'a Driver, isa: &'a str, mode: Mode) -> Run<'a> {
        Run { driver, isa, mode, emulated: None }
    }
}

#[derive(Clone, Copy)]
struct Case {
    model: &'static str,
    ty: Type,
    text: Text,
    tokens: usize,
}

const fn case(model: &'static str, ty: Type, text: Text, tokens: usize) -> Case {
    Case { model, ty, text, tokens }
}

/// SmolLM2-360M is of the same family as the first, and takes minutes to download, convert and widen.
const SLICE: [Case; 4] = [
    case(SMOLLM, IQ4_NL, Text::Prose, 512),
    case(SMOLLM, F16, Text::Licence, 256),
    case(SMOLLM, Q4_0, Text::Prose, 512),
    case(GPT2, Q4_K, Text::Code, 256),
];

/// A long prompt for each family of models. An emulator takes too long over floats for CI.
const ARM_SLICE: [(&Cpu, Case); 2] =
    [(&CORTEX_A76, case(SMOLLM, IQ4_NL, Text::Prose, 128)), (&MAX, case(GPT2, Q4_K, Text::Prose, 64))];

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let (ours, oracle) = (Driver::on_ours(LLAMA_RN, Host)?, Driver::on_oracle(LLAMA_RN)?);
    let on = |isa, mode| Run::new(&ours, isa, mode);
    let mut runs = Vec::from([PROMPT, CHUNKS, SINGLY].map(|mode| on("", mode)));
    let mut cases = SLICE.to_vec();
    if options.all_cases {
        runs.extend(lower_instruction_sets().into_iter().map(|isa| on(isa, PROMPT)));
        cases.clear();
        for model in [SMOLLM, SMOLLM_360M, GPT2] {
            for ty in [F16, Q8_0, Q4_0, Q4_K, IQ4_NL] {
                cases.extend([Text::Prose, Text::Code, Text::Licence].map(|text| case(model, ty, text, 512)));
            }
        }
    }
    cases.iter().try_for_each(|case| case.check(options, &oracle, &runs, tally))?;

    if arm::can_emulate(tally) {
        // The host's C library rounds as the phones' does, and is some hundred times faster here.
        for (cpu, case) in ARM_SLICE {
            let driver = &Driver::on_ours(LLAMA_RN, Emulated(cpu))?;
            case.check(options, &oracle, &[Run::new(driver, cpu.isa, PROMPT)], tally)?;
        }
    }
    Ok(())
}

/// Against the C library as llama.rn builds it for that CPU, in every mode.
pub fn on_emulator(
    options: &Options,
    ours: &Driver,
    cpu: &'static Cpu,
    isa: &'static str,
    tally: &mut Tally,
) -> Result<()> {
    let release = package::release(LLAMA_RN)?;
    let oracle = Driver::on(&release, phone::consumers_build(&release, cpu)?)?;
    let runs = [PROMPT, CHUNKS, SINGLY].map(|mode| Run::new(ours, isa, mode));
    case(SMOLLM, F16, Text::Licence, 24).check(options, &oracle, &runs, tally)?;
    case(SMOLLM, Q4_0, Text::Prose, 128).check(options, &oracle, &runs, tally)?;
    case(GPT2, Q4_K, Text::Code, 64).check(options, &oracle, &runs, tally)
}

/// Against this computer's C library, whose x86-64 kernels all round their input alike.
pub fn on_x86(options: &Options, ours: &Driver, cpu: emulate::Cpu, tally: &mut Tally) -> Result<()> {
    let oracle = Driver::on_oracle(LLAMA_RN)?;
    let on = |mode| Run { emulated: Some(cpu), ..Run::new(ours, cpu.isa(), mode) };
    for long in [case(SMOLLM, IQ4_NL, Text::Prose, 128), case(GPT2, Q4_K, Text::Prose, 64)] {
        long.check(options, &oracle, &[on(PROMPT), on(CHUNKS)], tally)?;
        Case { tokens: 24, ..long }.check(options, &oracle, &[on(SINGLY)], tally)?;
    }
    Ok(())
}

/// Those that this CPU has, below the one that it uses by default.
fn lower_instruction_sets() -> Vec<&'static str> {
    let native = emulate::Cpu::ALL.into_iter().filter(|cpu| cpu.is_native()).map(emulate::Cpu::isa);
    native.chain(["avx2"]).skip(1).chain(["portable"]).collect()
}

impl Case {
    fn check(&self, options: &Options, oracle: &Driver, runs: &[Run], tally: &mut Tally) -> Result<()> {
        let name = format!("{} {}, {} tokens of {:?}", short_name(self.model), self.ty, self.tokens, self.text);
        let text = self.text.path()?;
        if !text.is_file() {
            tally.skip(&name, &format!("there is no {}", text.display()));
            return Ok(());
        }
        let model = options.models.get(self.model, self.ty)?;
        let logits = |run: &Run, model: &Path, settings: &[&str]| {
            let mut command = run.driver.command("logits", model);
            command.arg("--text").arg(&text).args(["--tokens", &self.tokens.to_string(), "--batch", run.mode.1]);
            command.args(settings).envs((!run.isa.is_empty()).then_some(("RGGML_ISA", run.isa)));
            match run.emulated {
                Some(cpu) => Ok(bytemuck::pod_collect_to_vec(&cpu.read_bytes(command)?)),
                None => floats(&mut command),
            }
        };
        let on_host = Driver::on_oracle(LLAMA_RN)?;
        let flash = ["--flash-attention", "on"];
        let on_c = |driver| Run::new(driver, "", PROMPT);

        // The C library runs on one thread, so its two runs share the cores.
        let (reference, of_c) = thread::scope(|scope| -> Result<_> {
            let of_c = scope.spawn(|| logits(&on_c(oracle), &model, &flash));
            let widened = tempfile::NamedTempFile::new()?;
            ModelFile::read(&model)?.write_widened(widened.as_file())?;
            let exact = logits(&on_c(&on_host), widened.path(), &["--cache", "f32"])?;
            Ok((Reference::new(&exact, self.tokens), of_c.join().expect("running a driver does not panic")?))
        })?;
        let of_c = reference.divergence(&of_c)?;
        for run in runs {
            let place = if run.isa.is_empty() { String::new() } else { format!(" on {}", run.isa) };
            tally.measure(&format!("{name} {}{place}", run.mode.0), || {
                let (found, limit) = (reference.divergence(&logits(run, &model, &flash)?)?, FACTOR * of_c + ALLOWANCE);
                let finding = format!("divergence {found:.6}, the C library's {of_c:.6}, limit {limit:.6}");
                ensure!(found <= limit, finding);
                Ok(finding)
            });
        }
        Ok(())
    }
}
