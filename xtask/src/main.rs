//! The project's commands: `cargo xtask --help`.

mod cache;
mod command;
mod emulate;
mod fetch;
mod headers;
mod library;
mod package;
mod recipe;
mod system;

use anyhow::Result;
use clap::Parser;
use std::path::Path;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Downloads the packages and upstream's tests, builds the C libraries, and prints their paths
    Fetch,
    /// Runs a program on an emulated CPU with AVX-512 VNNI
    Emulate {
        /// The program's path, and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        words: Vec<std::ffi::OsString>,
    },
    /// Writes the C headers in include/
    Headers {
        /// Writes nothing, and fails if a header is out of date
        #[arg(long)]
        check: bool,
    },
}

/// The checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the checkout")
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Fetch => fetch::run(),
        Command::Emulate { words } => std::process::exit(emulate::command_line(&words)?.into()),
        Command::Headers { check } => headers::update(check),
    }
}
