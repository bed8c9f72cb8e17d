//! The generated files that are committed: the current releases' headers, and the table of functions.

use crate::{abi, package};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;

/// Writes them, or with `check` fails if they differ from the committed ones.
pub fn update(check: bool) -> Result<()> {
    for release in &package::current()? {
        for (name, text) in rggml_abi::headers::public(release)? {
            update_file(&Path::new("include").join(&release.name).join(name), &text, check)?;
        }
    }
    update_file(Path::new("docs/functions.md"), &abi::table(&package::releases()?)?, check)
}

fn update_file(relative: &Path, text: &str, check: bool) -> Result<()> {
    let path = crate::root().join(relative);
    let is_current = fs::read_to_string(&path).is_ok_and(|old| old == text);
    ensure!(is_current || !check, "{} is out of date: run `cargo xtask headers`", relative.display());
    rggml_abi::write_if_changed(&path, text)
}
