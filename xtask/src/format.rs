//! `cargo xtask format`: rustfmt and clang-format, on all the code that we write.

use crate::command::{Run, cargo};
use crate::{pypi, system};
use anyhow::{Result, ensure};
use std::path::PathBuf;

/// Each version of clang-format lays out some code differently.
const CLANG_FORMAT: &str = "21.1.8";

/// `include/` is generated.
const FOLDERS_WITH_C: [&str; 7] = ["c_tests", "crates", "examples", "fuzz", "packaging", "src", "xtask"];
/// What tools leave in those folders, and the templates of `include/`, whose placeholders are not C.
const LEFT_OUT: [&str; 5] =
    ["examples/react-native/android", "examples/react-native/ios", "node_modules", "target", "abi/templates"];

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Check,
    Rewrite,
}

pub fn rust(mode: Mode) -> Result<()> {
    system::require_component("fmt", "rustfmt")?;
    // The fuzz targets' workspace takes in the library's through its paths.
    let words = ["fmt", "--all", "--manifest-path=fuzz/Cargo.toml"];
    cargo().args(words).args((mode == Mode::Check).then_some("--check")).run()
}

pub fn c(mode: Mode) -> Result<()> {
    let mut python = pypi::python_with("clang-format", CLANG_FORMAT)?;
    python.args(["-c", "from clang_format import clang_format; clang_format()"]);
    python.args(if mode == Mode::Check { &["--dry-run", "--Werror", "--ferror-limit=1"][..] } else { &["-i"] });
    let status = python.args(c_files()?).current_dir(crate::root()).status()?;
    ensure!(status.success(), "clang-format ended with {status}; `cargo xtask format` lays the files out");
    Ok(())
}

fn c_files() -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in FOLDERS_WITH_C {
        let entries = walkdir::WalkDir::new(crate::root().join(folder)).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !LEFT_OUT.iter().any(|end| entry.path().ends_with(end))) {
            let path = entry?.into_path();
            if path.is_file() && path.extension().is_some_and(|end| end == "c" || end == "cpp" || end == "h") {
                files.push(path.strip_prefix(crate::root())?.to_owned());
            }
        }
    }
    Ok(files)
}
