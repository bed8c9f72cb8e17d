//! The two ggml libraries of a release: ours, and the C one that its package vendors (the oracle).
//!
//! They have the same soname, so `LD_LIBRARY_PATH` decides which of them a program runs on.

use crate::command::{Run, announce, cargo};
use crate::recipe::{self, Recipe};
use crate::{cache, package};
use anyhow::Result;
use rggml_codegen::Release;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The path of the package's C library.
pub fn oracle(release: &Release) -> Result<PathBuf> {
    let recipe = Recipe::read("oracle")?;
    let key = cache::key((&recipe, recipe::native_target()?));
    let folder = cache::entry(&format!("oracle/{}", release.name), &key, |folder| {
        let sources = package::sources(release)?;
        announce(format!("Building the C ggml of {}", release.name));
        recipe.build(folder, &[("PACKAGE", sources.as_os_str()), ("LIBRARY", release.library.as_ref())])
    })?;
    Ok(folder.join("lib").join(file_name(release)))
}

/// The path of our optimised library.
pub fn ours(release: &Release) -> Result<PathBuf> {
    // Releases share one target folder so that the kernels compile once. Cargo then remembers only the last release,
    // so we keep a copy of each, with a key of our own.
    let target = target_dir();
    let _lock = cache::lock(&target.join("rggml"))?;
    let inputs = ["Cargo.toml", "Cargo.lock", "build.rs", ".cargo", "abi", "src", "crates"];
    let sources: Vec<_> =
        inputs.iter().map(|path| cache::contents(&crate::root().join(path))).collect::<Result<_>>()?;
    let mut settings: Vec<_> =
        env::vars().filter(|(name, _)| name.contains("RUSTFLAGS") || name.starts_with("CARGO_PROFILE_")).collect();
    settings.sort();
    let key = cache::key((sources, settings, cargo().arg("--version").read()?));

    let folder = target.join("rggml").join(&release.name);
    let library = folder.join(file_name(release));
    cache::ensure(&folder, &key, |_| {
        announce(format!("Building rggml for {}", release.name));
        let build = ["build", "--release", "--package", "rggml", "--target-dir"];
        cargo().args(build).arg(&target).env("RGGML_ABI", &release.name).run()?;
        fs::copy(target.join("release/librggml.so"), &library)?;
        Ok(())
    })?;
    Ok(library)
}

/// A command that runs `program` on the ggml at `library`.
pub fn command_on(library: &Path, program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", library.parent().unwrap_or(library));
    command
}

/// Where this checkout's build outputs go.
pub fn target_dir() -> PathBuf {
    crate::root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn file_name(release: &Release) -> String {
    format!("lib{}.so", release.library)
}
