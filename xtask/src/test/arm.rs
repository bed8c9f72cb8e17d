//! Our builds for ARM, under QEMU.

use super::{Options, Tally, backend_ops, chat, exactness, library as c_tests, logits, speech};
use crate::cmake::Build;
use crate::command::Run;
use crate::consumer::Driver;
use crate::library;
use crate::machine::{self, ANDROID, ARM64, ARM64_CPUS, CORTEX_A15, Cpu, IOS, Machine};
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::fs;
use std::process::Command;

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
    tally.check("clippy for the ARM kernels", clippy);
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
    for cpu in ARM64_CPUS {
        let tests = format!("^conformance.*library-ours$|^compare.kernels.*{}$", cpu.isa);
        let name = format!("the conformance and kernel tests on {}", cpu.name);
        tally.check(&name, || ctest(&build, cpu, &tests, options));
        let extent = if options.all_cases { "slice" } else { "sample" };
        backend_ops::compare(Machine::Emulated(cpu), cpu.isa, extent, tally)?;
    }
    Ok(())
}

fn clippy() -> Result<()> {
    let cargo = machine::cross_cargo(ARM64)?;
    let mut clippy = machine::building_for(ARM64, cargo.with_file_name("cargo-clippy"))?;
    clippy.env("CARGO", cargo).args([
        "clippy",
        "--quiet",
        "--all-targets",
        "--package",
        "rggml-cpu",
        "--target",
        ARM64,
    ]);
    clippy.arg("--manifest-path").arg(crate::root().join("Cargo.toml"));
    clippy.arg("--target-dir").arg(library::target_dir().join("cross")).args(["--", "-D", "warnings"]).run()
}

pub fn arm32(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    Machine::Emulated(&CORTEX_A15).compiler()?;
    let build = Build { release: &package::release(WHISPER_RN)?, target: Some(CORTEX_A15.target) };
    c_tests::build(&build, None, None, &["conformance"])?;
    tally.check("the conformance tests with 32-bit pointers", || ctest(&build, &CORTEX_A15, "^conformance", options));
    Ok(())
}

fn ctest(build: &Build, cpu: &Cpu, tests: &str, options: &Options) -> Result<()> {
    let mut runner = c_tests::runner(build)?;
    runner.env("RGGML_TEST_SLICE", options.emulated_slice());
    let report = runner.args(["-R", tests]).env("QEMU_CPU", cpu.name).read()?;
    ensure!(!report.contains("Skipped"), "a test did not run:\n{report}");
    Ok(())
}

/// The C library's answers come from the host, which is some hundred times faster.
pub fn models(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    for cpu in ARM64_CPUS {
        let machine = Machine::Emulated(cpu);
        let (llama, model) = (Driver::on_ours(LLAMA_RN, machine)?, options.models.get(SMOLLM, Type::Q8_0)?);
        tally.measure(&format!("SmolLM2 answers on {}", cpu.name), || chat::ask(&llama, &model, &[]));
        logits::on_emulator(options, &llama, cpu.name, tally)?;
        exactness::on_emulator(options, &llama, cpu, tally)?;
        speech::on_emulator(options, &Driver::on_ours(WHISPER_RN, machine)?, cpu.name, tally)?;
    }
    Ok(())
}
