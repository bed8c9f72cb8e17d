//! llama.cpp and whisper.cpp as the packages ship them, each behind a small driver program.

use crate::command::announce;
use crate::recipe::{self, Recipe};
use crate::{cache, library, package};
use anyhow::Result;
use rggml_codegen::Release;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A consumer's driver, on one ggml. `xtask/consumers/drivers/` describes its commands.
pub struct Driver {
    program: PathBuf,
    ggml: PathBuf,
    default_threads: &'static str,
}

impl Driver {
    pub fn on_ours(release: &str) -> Result<Driver> {
        Driver::new(release, library::ours, "2")
    }

    /// One thread is the default: the C library's threads spin, so with two it crawls on a busy machine.
    pub fn on_oracle(release: &str) -> Result<Driver> {
        Driver::new(release, library::oracle, "1")
    }

    fn new(release: &str, library: fn(&Release) -> Result<PathBuf>, default_threads: &'static str) -> Result<Driver> {
        let release = package::release(release)?;
        let ggml = library(&release)?;
        Ok(Driver { program: program("drivers", Recipe::read("drivers")?, &release, &ggml)?, ggml, default_threads })
    }

    /// Of two settings of one option, the later holds.
    pub fn command(&self, name: &str, model: &Path) -> Command {
        let mut command = library::command_on(&self.ggml, &self.program);
        command.args([name, "--threads", self.default_threads, "--model"]).arg(model);
        command
    }
}

/// The folder that holds the release's `libllama.so` or `libwhisper.so`. They leave ggml's symbols undefined.
pub fn engine(release: &Release) -> Result<PathBuf> {
    let recipe = Recipe::read("engine")?;
    let key = cache::key((&recipe, recipe::native_target()?));
    let folder = cache::entry(&format!("engine/{}", release.name), &key, |folder| {
        let sources = package::sources(release)?;
        announce(format!("Building {} without its ggml", release.name));
        recipe.build(folder, &[("PACKAGE", sources.as_os_str()), ("LIBRARY", release.library.as_ref())])
    })?;
    Ok(folder.join("lib"))
}

/// Builds a recipe's `driver` over the release's engine.
///
/// Linking records only the soname of `ggml`, so the program is the same whichever library it is.
pub fn program(name: &str, recipe: Recipe, release: &Release, ggml: &Path) -> Result<PathBuf> {
    let engine = engine(release)?;
    let recipe = recipe.renamed(release);
    let key = cache::key((&recipe, &engine, recipe::native_target()?));
    let folder = cache::entry(&format!("{name}/{}-{key}", release.name), &key, |folder| {
        let sources = package::sources(release)?;
        announce(format!("Building xtask/consumers/{name} for {}", release.name));
        recipe.build(
            folder,
            &[("PACKAGE", sources.as_os_str()), ("ENGINE", engine.as_os_str()), ("LIBRARY", ggml.as_os_str())],
        )
    })?;
    Ok(folder.join("driver"))
}
