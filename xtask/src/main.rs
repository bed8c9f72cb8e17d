//! The project's commands: `cargo xtask --help`.

mod cache;
mod command;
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
    /// Writes the C headers in include/
    Headers,
}

/// The checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the checkout")
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Fetch => fetch::run(),
        Command::Headers => headers::write(),
    }
}
