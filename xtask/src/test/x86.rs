//! The x86-64 kernels that this computer cannot run, in an emulator.

use super::{Options, Tally, exactness, library as c_tests};
use crate::command::{Run, announce, cargo};
use crate::consumer::Driver;
use crate::emulate::Cpu;
use crate::machine::Machine::Host;
use crate::package::{self, LLAMA_RN};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn avx512(options: &Options, tally: &mut Tally) -> Result<()> {
    kernels(Cpu::Avx512, options, tally)
}

pub fn avxvnni(options: &Options, tally: &mut Tally) -> Result<()> {
    kernels(Cpu::Avxvnni, options, tally)
}

/// The kernels are the same for every release, so one is enough.
fn kernels(cpu: Cpu, options: &Options, tally: &mut Tally) -> Result<()> {
    let name = format!("the {} kernels under emulation", cpu.isa());
    if let Some(reason) = reason_to_skip(cpu, options) {
        tally.skip(&name, reason);
        return Ok(());
    }
    let mut commands = c_tests::programs(&package::release(LLAMA_RN)?, "compare.kernels")?;
    for test in &mut commands {
        test.env("RGGML_ISA", cpu.isa()).env("RGGML_TEST_SLICE", options.emulated_slice());
    }
    commands.push(Command::new(unit_tests()?));
    tally.check(&name, || cpu.run(&commands));
    Ok(())
}

pub fn models(options: &Options, tally: &mut Tally) -> Result<()> {
    for cpu in Cpu::ALL {
        if let Some(reason) = reason_to_skip(cpu, options) {
            tally.skip(&format!("two models on {} under emulation", cpu.isa()), reason);
            continue;
        }
        let ours = Driver::on_ours(LLAMA_RN, Host)?;
        let is_default = tally.check(&format!("{} is the default on its CPU", cpu.isa()), || {
            let description = String::from_utf8(cpu.read_bytes(ours.command("describe", Path::new("none")))?)?;
            ensure!(description.contains(&format!("RGGML = {} ", cpu.isa())), "the library says {description}");
            Ok(())
        });
        // Otherwise the models would pass on other kernels.
        if is_default {
            exactness::on_x86(options, &ours, cpu, tally)?;
        }
    }
    Ok(())
}

fn reason_to_skip(cpu: Cpu, options: &Options) -> Option<&'static str> {
    match options.emulate {
        _ if !cfg!(target_arch = "x86_64") => Some("this is not x86-64"),
        Some(Some(chosen)) => (chosen != cpu).then_some("--emulate names another CPU"),
        _ if cpu.is_native() => Some("this CPU runs them in the other steps"),
        Some(None) => None,
        None => Some("this CPU lacks the instructions; see --emulate"),
    }
}

/// The optimised test program of `crates/cpu`: the emulator is some hundred times slower than the CPU.
fn unit_tests() -> Result<PathBuf> {
    announce("Building the kernels' tests");
    let build = "test --release --package rggml-cpu --lib --no-run --message-format=json";
    let messages = cargo().args(build.split(' ')).read()?;
    let executable = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().find_map(executable).context("cargo built no test program")
}
