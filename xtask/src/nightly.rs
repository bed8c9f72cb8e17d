//! Nightly Rust, which Miri and the fuzzer need. The library never does.

use crate::command::{Run, as_a_user};
use anyhow::{Context, Result};
use std::process::Command;

/// Nightly's cargo, in the checkout. An installed nightly is not updated.
pub fn cargo(components: &[&str]) -> Result<Command> {
    let rustup = |words: &str| {
        let mut rustup = as_a_user("rustup");
        rustup.args(words.split(' '));
        rustup
    };
    if rustup("run nightly cargo --version").read().is_err() {
        rustup("toolchain install nightly --profile minimal").run().context("this needs rustup and nightly Rust")?;
    }
    for component in components {
        rustup("component add --toolchain nightly").arg(component).read()?;
    }
    Ok(rustup("run nightly cargo"))
}
