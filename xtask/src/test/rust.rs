//! The steps that cargo runs.

use super::{Options, Tally};
use crate::command::{Run, cargo};
use crate::{abi, library, nightly, package, system};
use anyhow::{Context, Result};
use std::process::Command;

const FUZZ: &str = "--manifest-path=fuzz/Cargo.toml";

pub fn format(_: &Options, tally: &mut Tally) -> Result<()> {
    require_component("fmt", "rustfmt")?;
    // The fuzz targets' workspace takes in the library's through its paths.
    tally.check("rustfmt", || cargo().args(["fmt", "--all", "--check", FUZZ]).run());
    Ok(())
}

pub fn clippy(_: &Options, tally: &mut Tally) -> Result<()> {
    require_component("clippy", "clippy")?;
    let clippy = |scope: &[&str]| {
        let mut clippy = cargo();
        clippy.args(["clippy", "--quiet", "--all-targets"]).args(scope).args(["--", "-D", "warnings"]);
        clippy
    };
    tally.check("clippy for the workspace", || clippy(&["--workspace"]).env_remove("RGGML_ABI").run());
    for release in package::releases()? {
        tally.check(&format!("clippy for {}", release.name), || {
            clippy(&["--package", "rggml"]).env("RGGML_ABI", &release.name).run()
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

pub fn miri(_: &Options, tally: &mut Tally) -> Result<()> {
    for (name, tests) in [("every op", ["--test", "every_op"]), ("the pool", ["--lib", "pool::"])] {
        let mut miri = nightly::cargo(&["miri", "rust-src"])?;
        miri.args(["miri", "test", "--package", "rggml-cpu"]).args(tests).args(["--", "--test-threads=1"]);
        // Results are compared, so the same sum must give the same value.
        miri.env("MIRIFLAGS", "-Zmiri-num-cpus=2 -Zmiri-deterministic-floats");
        tally.check(&format!("{name} under Miri"), || miri.run());
    }
    Ok(())
}

fn require_component(subcommand: &str, component: &str) -> Result<()> {
    if cargo().args([subcommand, "--version"]).read().is_err() {
        let added = Command::new("rustup").args(["component", "add", component]).run();
        added.with_context(|| format!("{component} must be installed: run `rustup component add {component}`"))?;
    }
    Ok(())
}
