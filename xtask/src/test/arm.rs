//! The ARM kernels under `qemu-aarch64`, built with the oldest Rust that we support.

use super::{Options, Tally};
use crate::command::{Run, announce, cargo};
use crate::system::{self, Tool};
use crate::{cache, library};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "aarch64-unknown-linux-gnu";
const OLDEST_RUST: &str = "1.93.1";

const CROSS_COMPILER: Tool = Tool {
    probe: &["aarch64-linux-gnu-gcc", "--version"],
    packages: &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"],
};
const EMULATOR: Tool = Tool { probe: &["qemu-aarch64", "--version"], packages: &["qemu-user"] };

pub fn run(_: &Options, tally: &mut Tally) -> Result<()> {
    if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
        tally.skip("the ARM kernels under emulation", "this is not x86-64 Linux");
        return Ok(());
    }
    if Command::new("micromamba").arg("--version").read().is_err() {
        tally.skip("the ARM kernels under emulation", "micromamba, which gets their Rust toolchain, is not installed");
        return Ok(());
    }
    system::require(&[CROSS_COMPILER, EMULATOR])?;
    let rustc = toolchain()?.join("bin/rustc");
    tally.check(&format!("the library compiles for ARM with Rust {OLDEST_RUST}"), || {
        cross(&rustc, "check").args(["--package", "rggml"]).run()
    });
    // The tests loop over what the CPU has, so the newest runs every kernel. The others show that nothing too new runs.
    for (cpu, filter) in [("max", ""), ("cortex-a76", "int8::tests::views"), ("cortex-a53", "int8::tests::views")] {
        let mut test = cross(&rustc, "test");
        test.args(["--package", "rggml-cpu", "--lib", filter]).env(
            "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER",
            format!("qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu {cpu}"),
        );
        tally.check(&format!("the kernels on an emulated {cpu}"), || test.run());
    }
    Ok(())
}

fn cross(rustc: &Path, subcommand: &str) -> Command {
    let mut command = cargo();
    command.args([subcommand, "--quiet", "--target", TARGET, "--target-dir"]).arg(library::target_dir().join("arm"));
    command.env("RUSTC", rustc).env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    command
}

/// A compiler of our own, so that the user's toolchain is left as it is.
fn toolchain() -> Result<PathBuf> {
    let packages = ["rust", "rust-std-x86_64-unknown-linux-gnu", &format!("rust-std-{TARGET}")];
    let packages = packages.map(|package| format!("{package}={OLDEST_RUST}"));
    let folder = cache::entry("arm-toolchain", &cache::key(&packages), |folder| {
        announce(format!("Getting Rust {OLDEST_RUST} for {TARGET}"));
        let create = ["create", "--quiet", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"];
        Command::new("micromamba").args(create).arg(folder.join("prefix")).args(&packages).run()
    })?;
    Ok(folder.join("prefix"))
}
