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
}

impl Driver {
    pub fn on_ours(release: &str) -> Result<Driver> {
        Driver::new(release, library::ours)
    }

    pub fn on_oracle(release: &str) -> Result<Driver> {
        Driver::new(release, library::oracle)
    }

    fn new(release: &str, library: fn(&Release) -> Result<PathBuf>) -> Result<Driver> {
        let release = package::release(release)?;
        let ggml = library(&release)?;
        Ok(Driver { program: build(&release, &ggml)?, ggml })
    }

    pub fn command(&self, name: &str, model: &Path) -> Command {
        let mut command = library::command_on(&self.ggml, &self.program);
        command.args([name, "--model"]).arg(model);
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

/// Linking records only the soname of `ggml`, so the program is the same whichever library it is.
fn build(release: &Release, ggml: &Path) -> Result<PathBuf> {
    let engine = engine(release)?;
    let recipe = Recipe::read("drivers")?.renamed(release);
    let key = cache::key((&recipe, &engine, recipe::native_target()?));
    let folder = cache::entry(&format!("drivers/{}-{key}", release.name), &key, |folder| {
        let sources = package::sources(release)?;
        announce(format!("Building the driver for {}", release.name));
        recipe.build(
            folder,
            &[("PACKAGE", sources.as_os_str()), ("ENGINE", engine.as_os_str()), ("LIBRARY", ggml.as_os_str())],
        )
    })?;
    Ok(folder.join("driver"))
}
