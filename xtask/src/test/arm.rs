//! Our builds for ARM, under QEMU.

use super::{Options, Tally, backend_ops, chat, exactness, library as c_tests, logits, phones, speech};
use crate::cmake::Build;
use crate::command::Run;
use crate::consumer::Driver;
use crate::library::{self, Library};
use crate::machine::{
    self, ANDROID, ANDROID_ARM32, ARM32, ARM64, ARM64_CPUS, CORTEX_A15, Cpu, IOS, MAX, Machine, SME_CPUS, SME_WITH_SVE,
};
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use anyhow::{Context, Result, bail, ensure};
use rggml_quant::Type;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const MAX_STRIPPED_BYTES: u64 = 3_500_000;

/// Records a skip if this computer cannot do it.
pub fn can_emulate(tally: &mut Tally) -> bool {
    machine::obstacle().inspect(|obstacle| tally.skip("the builds for ARM", obstacle)).is_none()
}

/// Builds the libraries in the time that other steps leave a core idle. The steps that need them report any error.
pub fn build_ahead() -> Result<()> {
    // SAFETY: it has no precondition. On Linux it applies to this thread, and to the programs that it starts.
    unsafe { libc::nice(19) };
    library::ours(&package::release(WHISPER_RN)?, Machine::Emulated(ARM64_CPUS[0]))?;
    Driver::on_ours(LLAMA_RN, Machine::Emulated(ARM64_CPUS[0]))?;
    for target in [ANDROID, IOS] {
        for release in package::current()? {
            Build { release: &release, target: Some(target) }.archive()?;
        }
    }
    Ok(())
}

/// One binary on each CPU. It is whisper.rn's, since upstream's op cases compile only against that.
pub fn arm64(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    tally.check("clippy for the ARM kernels", || clippy(ARM64));
    let release = package::release(WHISPER_RN)?;
    let machine = Machine::Emulated(ARM64_CPUS[0]);
    let (ours, oracle) = (library::ours(&release, machine)?, library::oracle(&release, machine)?);
    tally.measure("the stripped library is small", || {
        let stripped = tempfile::NamedTempFile::new()?;
        Command::new("aarch64-linux-gnu-strip").arg(&ours.path).arg("-o").arg(stripped.path()).run()?;
        let bytes = fs::metadata(stripped.path())?.len();
        ensure!(bytes < MAX_STRIPPED_BYTES, "it has {bytes} bytes");
        Ok(format!("{bytes} bytes"))
    });
    let build = Build { release: &release, target: Some(ARM64) };
    c_tests::build(&build, Some(&oracle), None, &["conformance", "compare.kernels"])?;
    // Other distributions have no backports of Debian's.
    let sme = SME_CPUS[0].qemu.install().inspect_err(|error| tally.skip("the tests on SME2", &format!("{error:#}")));
    for cpu in ARM64_CPUS.into_iter().chain(sme.map(|()| SME_CPUS[0])) {
        c_tests_and_op_cases(&build, cpu, cpu.isa, options, tally)?;
    }
    Ok(())
}

/// Each of SME and SME2 at each length of vectors, and what only the unit tests can see.
pub fn sme(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    let release = package::release(WHISPER_RN)?;
    let (build, machine) = (Build { release: &release, target: Some(ARM64) }, Machine::Emulated(SME_CPUS[0]));
    c_tests::build(&build, Some(&library::oracle(&release, machine)?), None, &["conformance", "compare.kernels"])?;
    for cpu in SME_CPUS {
        for isa in ["sme", "sme2"] {
            c_tests_and_op_cases(&build, cpu, isa, options, tally)?;
        }
        tally.check(&format!("the unit tests on {}", cpu.name), || {
            unit_tests(cpu, &["sme", "unit", "halves", "choices", "sdot", "--skip", "signals"])
        });
    }
    tally.check("signals in streaming mode change no result", || unit_tests(&SME_WITH_SVE, &["signals"]));
    tally.measure("a unit that computes wrongly is left off", || wrong_unit_is_left_off(options));
    Ok(())
}

/// Turns every `smopa` of a copy of the library into `umopa`, which takes the codes as unsigned.
fn wrong_unit_is_left_off(options: &Options) -> Result<String> {
    const SMOPA: u32 = 0xA080_0000;
    const OPCODE: u32 = 0xFFE0_FC1C;
    const UNSIGNED: u32 = 1 << 24 | 1 << 21;
    let (release, folder) = (package::release(LLAMA_RN)?, tempfile::tempdir()?);
    let ours = library::ours(&release, Machine::Emulated(SME_CPUS[0]))?;
    let mut bytes = fs::read(&ours.path)?;
    // They come in pairs, which no data happens to look like.
    let is_smopa = |word: [u8; 4]| u32::from_le_bytes(word) & OPCODE == SMOPA;
    let words = bytes.as_chunks_mut::<4>().0;
    let pairs = Vec::from_iter((1..words.len()).filter(|&i| is_smopa(words[i - 1]) && is_smopa(words[i])));
    pairs.into_iter().for_each(|i| words[i] = (u32::from_le_bytes(words[i]) | UNSIGNED).to_le_bytes());
    let path = folder.path().join(library::file_name(&release));
    fs::write(&path, bytes)?;

    let driver = Driver::on(&release, Library { path, ..ours })?;
    let mut command = driver.command("bench", &options.models.get(SMOLLM, Type::Q8_0)?);
    command.args(["--prompt-tokens", "16", "--tokens", "1"]).env("RGGML_PROFILE", "1").env("DRIVER_VERBOSE", "1");
    let log = String::from_utf8_lossy(&command.output()?.stderr).into_owned();
    ensure!(log.contains("i8mm_panel") && !log.contains("sme_panel"), "the wrong kernels ran:\n{log}");
    Ok(log.lines().find(|line| line.contains("matrix unit")).context("nothing was logged")?.to_owned())
}

pub fn arm32(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    let (release, machine) = (package::release(WHISPER_RN)?, Machine::Emulated(&CORTEX_A15));
    let build = Build { release: &release, target: Some(ARM32) };
    c_tests::build(&build, Some(&library::oracle(&release, machine)?), None, &["conformance", "compare.kernels"])?;
    c_tests_and_op_cases(&build, &CORTEX_A15, CORTEX_A15.isa, options, tally)?;
    tally.measure("only the exports are global for Android", || phones::only_exports_are_global(ANDROID_ARM32));
    tally.check("Android's archive links", || {
        let (archive, linked) =
            (Build { release: &release, target: Some(ANDROID_ARM32) }.archive()?, tempfile::NamedTempFile::new()?);
        Command::new("ld.lld").args(["-shared", "--whole-archive"]).arg(archive).arg("-o").arg(linked.path()).run()
    });
    tally.check("clippy for the kernels of 32-bit ARM", || clippy(ARM32));
    tally.check("their unit tests", || unit_tests(&CORTEX_A15, &["matmul", "attention", "--skip", "matrix_unit"]));
    speech::on_emulator(options, &Driver::on_ours(WHISPER_RN, machine)?, CORTEX_A15.name, tally)
}

fn c_tests_and_op_cases(
    build: &Build,
    cpu: &'static Cpu,
    isa: &str,
    options: &Options,
    tally: &mut Tally,
) -> Result<()> {
    cpu.qemu.install()?;
    tally.check(&format!("the conformance and kernel tests for {isa} on {}", cpu.name), || {
        let mut runner = c_tests::runner(build)?;
        runner.envs(cpu.environment()).env("RGGML_TEST_SLICE", options.emulated_slice()).env("RGGML_ISA", isa);
        // The toolchain file names the emulator, and the path says which.
        let (emulator, path) = (cpu.emulator(), env::var_os("PATH").unwrap_or_default());
        let own_folder = emulator.parent().filter(|_| emulator.is_absolute()).map(PathBuf::from);
        runner.env("PATH", env::join_paths(own_folder.into_iter().chain(env::split_paths(&path)))?);
        let tests = format!("^conformance.*library-ours$|^compare.kernels.*{isa}$");
        let report = runner.args(["-R", &tests]).env("QEMU_CPU", cpu.name).read()?;
        ensure!(!report.contains("Skipped"), "a test did not run:\n{report}");
        Ok(())
    });
    backend_ops::compare(Machine::Emulated(cpu), isa, if options.all_cases { "slice" } else { "sample" }, tally)
}

/// A command of the cargo for `target`, on the kernels' crate.
fn on_kernels(program: &str, verb: &str, target: &str) -> Result<Command> {
    let cargo = machine::cross_cargo(target)?;
    let mut command = machine::building_for(target, cargo.with_file_name(program))?;
    command.env("CARGO", cargo).args([verb, "--quiet", "--package", "rggml-cpu", "--target", target]);
    command.arg("--manifest-path").arg(crate::root().join("Cargo.toml"));
    command.arg("--target-dir").arg(machine::cross_dir(target));
    Ok(command)
}

fn clippy(target: &str) -> Result<()> {
    on_kernels("cargo-clippy", "clippy", target)?.args(["--all-targets", "--", "-D", "warnings"]).run()
}

fn unit_tests(cpu: &'static Cpu, filters: &[&str]) -> Result<()> {
    cpu.qemu.install()?;
    let system = if cpu.target == ARM64 { "aarch64-linux-gnu" } else { "arm-linux-gnueabihf" };
    let runner =
        [cpu.emulator().display().to_string(), "-L".into(), format!("/usr/{system}"), "-cpu".into(), cpu.name.into()];
    let mut test = on_kernels("cargo", "test", cpu.target)?;
    test.arg("--config").arg(format!("target.{}.linker = '{system}-gcc'", cpu.target));
    test.arg("--config").arg(format!("target.{}.runner = {runner:?}", cpu.target));
    let output = test.args(["--lib", "--", "--nocapture"]).args(filters).output()?;
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && !report.contains("skipped: this CPU"), "{report}");
    Ok(())
}

/// Each instruction set, on a CPU that has it.
pub fn exactness(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    let lower = [(&MAX, "fhm"), (&MAX, "i8mm"), (SME_CPUS[1], "sme")];
    let all = Vec::from_iter(ARM64_CPUS.into_iter().chain([SME_CPUS[0]]).map(|cpu| (cpu, cpu.isa)).chain(lower));
    if let Some(unknown) = options.isa.iter().find(|&name| all.iter().all(|(_, isa)| isa != name)) {
        bail!("arm-exactness has no instruction set named {unknown}");
    }
    for (cpu, isa) in all {
        if options.isa.is_empty() || options.isa.iter().any(|name| name == isa) {
            exactness::on_emulator(options, &Driver::on_ours(LLAMA_RN, Machine::Emulated(cpu))?, cpu, isa, tally)?;
        }
    }
    Ok(())
}

/// The C library's answers come from the host, which is some hundred times faster.
pub fn models(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    for cpu in ARM64_CPUS.into_iter().chain([SME_CPUS[0]]) {
        let machine = Machine::Emulated(cpu);
        let (llama, model) = (Driver::on_ours(LLAMA_RN, machine)?, options.models.get(SMOLLM, Type::Q8_0)?);
        tally.measure(&format!("SmolLM2 answers on {}", cpu.name), || chat::ask(&llama, &model, &[]));
        logits::on_emulator(options, &llama, cpu.name, tally)?;
        speech::on_emulator(options, &Driver::on_ours(WHISPER_RN, machine)?, cpu.name, tally)?;
    }
    Ok(())
}
