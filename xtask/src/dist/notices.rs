//! The licence notices of the code that is linked into the library.

use crate::command::{Run, cargo};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

/// It is committed, so that an install from git has it too.
pub const CRATES: &str = "NOTICE-CRATES";

const PREFACE: &str =
    "The crates that rggml links on any target, and their licence files. Where a crate offers MIT as one choice,
we take that. `cargo xtask dist --notices` writes this file.
";

/// What [`CRATES`] must hold. Crates with the same text share a section.
pub fn of_crates() -> Result<String> {
    let linked = "tree --locked --package rggml --target all --edges normal,no-proc-macro --prefix none";
    let linked = cargo().args(linked.split(' ')).read()?;
    let metadata: Value = serde_json::from_str(&cargo().args(["metadata", "--locked", "--format-version=1"]).read()?)?;

    let mut owners = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let [name, version, licence, manifest] =
            ["name", "version", "license", "manifest_path"].map(|key| package[key].as_str().unwrap_or_default());
        let is_linked = linked.lines().any(|line| line.split(' ').take(2).eq([name, &format!("v{version}")]));
        if is_linked && !package["source"].is_null() {
            let texts = licence_texts(&Path::new(manifest).with_file_name(""), licence)?;
            ensure!(!texts.is_empty(), "the crate {name} {version} has no licence file");
            texts.into_iter().for_each(|text| owners.entry(text).or_default().push(format!("{name} ({licence})")));
        }
    }
    let rule = "=".repeat(80);
    let mut sections: Vec<_> =
        owners.iter().map(|(text, names)| format!("\n{rule}\n{}\n{rule}\n\n{text}\n", names.join("\n"))).collect();
    sections.sort();
    Ok(PREFACE.to_owned() + &sections.concat())
}

fn licence_texts(folder: &Path, licence: &str) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        files.push((entry.file_name().to_string_lossy().to_uppercase(), entry.path()));
    }
    let takes_mit = !licence.contains(" AND ") && files.iter().any(|(name, _)| name.starts_with("LICENSE-MIT"));
    let starts = [if takes_mit { "LICENSE-MIT" } else { "LICEN" }, "COPYING", "COPYRIGHT", "NOTICE"];
    files.retain(|(name, path)| path.is_file() && starts.iter().any(|start| name.starts_with(start)));
    files.iter().map(|(_, path)| Ok(fs::read_to_string(path)?.replace('\r', "").trim().to_owned())).collect()
}

/// Copies the notices of a compiler's standard library, and of the crates within it, as the Rust project made them.
pub fn copy_of_rust(rustc: &Path, folder: &Path) -> Result<()> {
    let sysroot = Command::new(rustc).args(["--print", "sysroot"]).read()?;
    let banner = Command::new(rustc).arg("--version").read()?;
    let version = banner.split(' ').nth(1).context("rustc gives no version")?;
    let notices = Path::new(sysroot.trim()).join("share/doc/rust/COPYRIGHT-library.html");
    fs::copy(&notices, folder.join(format!("NOTICE-RUST-{version}.html")))
        .with_context(|| format!("cannot copy Rust's licence notices from {}", notices.display()))?;
    Ok(())
}
