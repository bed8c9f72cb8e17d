//! The program that builds run. `cargo xtask abi` has the same commands.

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    let Err(error) = rggml_abi::Command::parse().run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
