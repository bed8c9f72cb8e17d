//! The steps that cargo runs.

use super::{Options, Tally};
use crate::command::{Run, cargo};
use crate::package;
use anyhow::{Context, Result};
use std::process::Command;

pub fn format(_: &Options, tally: &mut Tally) -> Result<()> {
    require_component("fmt", "rustfmt")?;
    tally.check("rustfmt", || cargo().args(["fmt", "--all", "--check"]).run());
    Ok(())
}

pub fn clippy(_: &Options, tally: &mut Tally) -> Result<()> {
    require_component("clippy", "clippy")?;
    for release in package::releases()? {
        let clippy = ["clippy", "--quiet", "--workspace", "--all-targets", "--", "-D", "warnings"];
        tally.check(&format!("clippy for {}", release.name), || {
            cargo().args(clippy).env("RGGML_ABI", &release.name).run()
        });
    }
    Ok(())
}

pub fn unit(_: &Options, tally: &mut Tally) -> Result<()> {
    tally.check("cargo test", || cargo().args(["test", "--quiet", "--workspace", "--no-fail-fast"]).run());
    Ok(())
}

fn require_component(subcommand: &str, component: &str) -> Result<()> {
    if cargo().args([subcommand, "--version"]).read().is_err() {
        let added = Command::new("rustup").args(["component", "add", component]).run();
        added.with_context(|| format!("{component} must be installed: run `rustup component add {component}`"))?;
    }
    Ok(())
}
