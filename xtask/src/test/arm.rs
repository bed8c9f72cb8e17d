//! Our builds for ARM, under QEMU.

use super::{Options, Tally, backend_ops, chat, library as c_tests, logits, speech};
use crate::cmake::Build;
use crate::command::Run;
use crate::consumer::Driver;
use crate::machine::{self, ANDROID, ARM64, ARM64_CPUS, CORTEX_A15, Cpu, IOS, Machine};
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use crate::system::{self, Tool};
use crate::{abi, library};
use anyhow::{Result, ensure};
use rggml_codegen::Release;
use rggml_quant::Type;
use std::fs;
use std::process::Command;

const CLANG: Tool = Tool { probe: &["clang", "-fuse-ld=lld", "-Wl,--version"], packages: &["clang", "lld"] };
const LLVM: Tool = Tool { probe: &["llvm-nm", "--version"], packages: &["llvm"] };

const MAX_STRIPPED_BYTES: u64 = 3_000_000;

/// Records a skip if this computer cannot do it.
fn can_emulate(tally: &mut Tally) -> bool {
    machine::obstacle().inspect(|obstacle| tally.skip("the builds for ARM", obstacle)).is_none()
}

/// One binary on each CPU. It is whisper.rn's, since upstream's op cases compile only against that.
pub fn arm64(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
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
        tally.check(&format!("the conformance and kernel tests on {}", cpu.name), || ctest(&build, cpu, &tests));
        let extent = if options.all_cases { "slice" } else { "sample" };
        backend_ops::compare(Machine::Emulated(cpu), cpu.isa, extent, tally)?;
    }
    Ok(())
}

pub fn arm32(_: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    Machine::Emulated(&CORTEX_A15).compiler()?;
    let build = Build { release: &package::release(WHISPER_RN)?, target: Some(CORTEX_A15.target) };
    c_tests::build(&build, None, None, &["conformance"])?;
    tally.check("the conformance tests with 32-bit pointers", || ctest(&build, &CORTEX_A15, "^conformance"));
    Ok(())
}

fn ctest(build: &Build, cpu: &Cpu, tests: &str) -> Result<()> {
    let report = c_tests::runner(build)?.args(["-R", tests]).env("QEMU_CPU", cpu.name).read()?;
    ensure!(!report.contains("Skipped"), "a test did not run:\n{report}");
    Ok(())
}

/// Without an SDK they cannot be linked, so the check is that they hold every export.
pub fn phones(_: &Options, tally: &mut Tally) -> Result<()> {
    if !can_emulate(tally) {
        return Ok(());
    }
    system::require(&[CLANG, LLVM])?;
    let release = package::release(Release::DEFAULT)?;
    let exports = abi::defined_in(&library::ours(&release, Machine::Host)?.path)?;
    for (target, underscore) in [(ANDROID, ""), (IOS, "_")] {
        tally.measure(&format!("the static library for {target}"), || {
            let build = Build { release: &release, target: Some(target) };
            build.make(&[], &["all"])?;
            let list = ["--defined-only", "--extern-only", "--format=just-symbols", "--no-llvm-bc"];
            let archive = build.dir().join(format!("lib/lib{}.a", release.library));
            let names = Command::new("llvm-nm").args(list).arg(archive).read()?;
            let names: Vec<_> = names.lines().filter_map(|name| name.strip_prefix(underscore)).collect();
            let missing: Vec<_> = exports.iter().filter(|name| !names.contains(&name.as_str())).collect();
            ensure!(missing.is_empty(), "it lacks {missing:?}");
            Ok(format!("{} exports", exports.len()))
        });
    }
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
        speech::on_emulator(options, &Driver::on_ours(WHISPER_RN, machine)?, cpu.name, tally)?;
    }
    Ok(())
}
