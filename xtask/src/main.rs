//! The project's commands: `cargo xtask --help`.

mod headers;

use anyhow::Result;
use clap::Parser;
use std::path::Path;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Writes the C headers in include/
    Headers,
}

/// The checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the checkout")
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Headers => headers::write(),
    }
}
