//! Nothing leaks, and nothing touches memory that is not its own.

use super::{Options, Tally, library as c_tests};
use crate::audio;
use crate::command::Run;
use crate::consumer::Driver;
use crate::machine::Machine::Host;
use crate::models::{SMOLLM, WHISPER_TINY};
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use crate::system::{self, VALGRIND};
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::path::Path;
use std::process::Command;

/// Each consumer loads a model, generates a little and frees it.
pub fn short_runs(options: &Options) -> Result<[(&'static str, Command); 2]> {
    let mut chat = Driver::on_ours(LLAMA_RN, Host)?.command("chat", &options.models.get(SMOLLM, Type::Q8_0)?);
    chat.args(["--prompt", "What is the capital of France?", "--tokens", "4"]);
    let whisper = options.models.get(WHISPER_TINY, Type::F16)?;
    let mut transcribe = Driver::on_ours(WHISPER_RN, Host)?.command("transcribe", &whisper);
    transcribe.arg("--audio").arg(audio::speech()?).args(["--frames", "300"]);
    Ok([("SmolLM2", chat), ("whisper-tiny", transcribe)])
}

pub fn valgrind(options: &Options, tally: &mut Tally) -> Result<()> {
    system::require(&[VALGRIND])?;
    for test in c_tests::programs(&package::release(LLAMA_RN)?, "conformance")? {
        let name = Path::new(test.get_program()).file_name().unwrap_or_default().to_string_lossy();
        if let Some(name) = name.strip_suffix(".ours") {
            tally.check(&format!("{name} under valgrind"), || run_checked(&test));
        }
    }
    for (model, run) in short_runs(options)? {
        tally.check(&format!("{model} under valgrind"), || run_checked(&run));
    }
    Ok(())
}

fn run_checked(program: &Command) -> Result<()> {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--error-exitcode=99", "--leak-check=full", "--fair-sched=yes"]);
    valgrind.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    valgrind.arg(program.get_program()).args(program.get_args()).read().map(drop)
}

pub fn endurance(options: &Options, tally: &mut Tally) -> Result<()> {
    const ROUNDS: usize = 200;
    // Each measure, and how much it may grow. The allocator keeps some freed blocks and pages.
    const MEASURES: [(&str, f64); 3] = [("heap_kb", 16.0), ("resident_kb", 1024.0), ("threads", 0.0)];
    for (model, mut run) in short_runs(options)? {
        // The allocator counts the freed blocks in its threads' caches as in use, and fills those for hundreds of rounds.
        run.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        tally.measure(&format!("{ROUNDS} rounds of {model}"), || {
            let report = run.args(["--rounds", &ROUNDS.to_string()]).read()?;
            let mut findings = Vec::new();
            for (measure, slack) in MEASURES {
                let lines = report.lines().filter_map(|line| line.strip_prefix(measure));
                let values: Vec<f64> = lines.map(|value| value.trim().parse()).collect::<Result<_, _>>()?;
                ensure!(values.len() == ROUNDS, "{} rounds report {measure}", values.len());
                let [early, late] =
                    [10, ROUNDS - 10].map(|at| values[at..at + 10].iter().fold(f64::MAX, |a, b| b.min(a)));
                findings.push(format!("{measure} {early} to {late}"));
                ensure!(late <= early + slack, "{measure} grows: {values:?}");
            }
            Ok(findings.join(", "))
        });
    }
    Ok(())
}
