//! Between our source and a release's C headers: imports a release from theirs, and writes ours for it.
//!
//! The library does not depend on this crate. Builds run it as a program, and only when they need it.

mod command;
mod facts;
pub mod headers;
pub mod import;
pub mod source;

pub use command::Command;
pub use facts::Facts;

use anyhow::{Context, Result, anyhow};
use rggml_codegen::Release;
use std::fs;
use std::path::Path;

/// The checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate lies in the checkout")
}

/// A release in `abi/` by its name, or any by the path of its file.
pub fn release(name: &str) -> Result<Release> {
    Release::load(&root().join("abi"), name).map_err(|error| anyhow!(error))
}

/// Leaves a file that already has this text alone, so that nothing is rebuilt.
pub fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if !fs::read_to_string(path).is_ok_and(|old| old == text) {
        fs::create_dir_all(path.parent().context("a file lies in a folder")?)?;
        fs::write(path, text).with_context(|| path.display().to_string())?;
    }
    Ok(())
}
