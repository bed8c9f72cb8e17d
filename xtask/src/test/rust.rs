//! The steps that cargo runs.

use super::{Options, Tally};
use crate::command::{Run, cargo};
use crate::format::{self, Mode};
use crate::{abi, library, nightly, package, system};
use anyhow::{Result, ensure};
use std::process::Command;

const FUZZ: &str = "--manifest-path=fuzz/Cargo.toml";

pub fn format(_: &Options, tally: &mut Tally) -> Result<()> {
    tally.check("rustfmt", || format::rust(Mode::Check));
    tally.check("clang-format", || format::c(Mode::Check));
    Ok(())
}

fn clippy_for(scope: &[&str]) -> Command {
    let mut clippy = cargo();
    clippy.args(["clippy", "--quiet", "--all-targets"]).args(scope).args(["--", "-D", "warnings"]);
    clippy
}

pub fn clippy_for_workspace(tally: &mut Tally) -> Result<()> {
    system::require_component("clippy", "clippy")?;
    tally.check("clippy for the workspace", || clippy_for(&["--workspace"]).env_remove("RGGML_ABI").run());
    Ok(())
}

pub fn clippy(_: &Options, tally: &mut Tally) -> Result<()> {
    clippy_for_workspace(tally)?;
    for release in package::releases()? {
        tally.check(&format!("clippy for {}", release.name), || {
            clippy_for(&["--package", "rggml"]).env("RGGML_ABI", &release.name).run()
        });
    }
    tally.check("clippy for the fuzz targets", || {
        let mut clippy = cargo();
        clippy.args(["clippy", "--quiet", "--no-default-features", FUZZ, "--target-dir"]).arg(library::target_dir());
        clippy.args(["--", "-D", "warnings"]).env_remove("RGGML_ABI").run()
    });
    Ok(())
}

pub fn unit(_: &Options, tally: &mut Tally) -> Result<()> {
    // The importer's tests parse headers.
    system::require(&[abi::LIBCLANG])?;
    tally.check("cargo test", || cargo().args(["test", "--quiet", "--workspace", "--no-fail-fast"]).run());
    Ok(())
}

/// Miri is some thousand times slower than the CPU, so CI takes the pool and the ops on rows.
pub fn miri(options: &Options, tally: &mut Tally) -> Result<()> {
    if let Err(error) = nightly::cargo(&["miri", "rust-src"]) {
        tally.skip("Miri", &format!("no nightly Rust with Miri can be had: {error:#}"));
        return Ok(());
    }
    let ops = match options.all_cases {
        true => ("every op", "--test every_op"),
        false => ("the ops on rows", "--test every_op rows"),
    };
    for (name, tests) in [ops, ("the pool", "--lib pool::")] {
        let mut miri = nightly::cargo(&[])?;
        miri.args(["miri", "test", "--package", "rggml-cpu"]).args(tests.split(' ')).args(["--", "--test-threads=1"]);
        // Results are compared, so the same sum must give the same value.
        miri.env("MIRIFLAGS", "-Zmiri-num-cpus=2 -Zmiri-deterministic-floats");
        tally.check(&format!("{name} under Miri"), || {
            ensure!(!miri.read()?.contains("ok. 0 passed"), "no test matches `{tests}`");
            Ok(())
        });
    }
    Ok(())
}
