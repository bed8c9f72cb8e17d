//! The CMake projects in `xtask/consumers/`, built in the cache.

use crate::cache;
use crate::command::Run;
use crate::system::{self, CMAKE, CXX, NINJA};
use anyhow::Result;
use rggml_codegen::Release;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A project's files. Its hash is the same in every checkout that has the same text.
#[derive(Hash)]
pub struct Recipe(Vec<(PathBuf, Vec<u8>)>);

impl Recipe {
    pub fn read(name: &str) -> Result<Recipe> {
        Ok(Recipe(cache::contents(&crate::root().join("xtask/consumers").join(name))?))
    }

    /// Adds another project's source file.
    pub fn with_file(mut self, path: &Path) -> Result<Recipe> {
        self.0.push((path.file_name().unwrap_or_default().into(), fs::read(path)?));
        Ok(self)
    }

    /// Spells ggml's names as `release` does.
    pub fn renamed(self, release: &Release) -> Recipe {
        let rename = |(path, text): (PathBuf, Vec<u8>)| (path, release.rename(&String::from_utf8_lossy(&text)).into());
        Recipe(self.0.into_iter().map(rename).collect())
    }

    /// Builds a copy of the project inside `prefix`, which it gets as `CMAKE_INSTALL_PREFIX`.
    pub fn build(&self, prefix: &Path, variables: &[(&str, &OsStr)]) -> Result<()> {
        system::require(&[CMAKE, CXX, NINJA])?;
        let [source, build] = ["recipe", "build"].map(|name| prefix.join(name));
        for (path, text) in &self.0 {
            let path = source.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&source))?;
            fs::write(path, text)?;
        }
        let mut configure = Command::new("cmake");
        configure.args(["-G", "Ninja", "--no-warn-unused-cli", "-S"]).arg(&source).arg("-B").arg(&build);
        for (name, value) in [("CMAKE_INSTALL_PREFIX", prefix.as_os_str())].iter().chain(variables) {
            configure.arg(OsString::from_iter([format!("-D{name}=").as_ref(), *value]));
        }
        configure.read()?;
        Command::new("cmake").arg("--build").arg(&build).run()?;
        Ok(fs::remove_dir_all(build)?)
    }
}

/// The compiler and what `-march=native` means to it, for the key of a build that may not run on another CPU.
pub fn native_target() -> Result<Vec<String>> {
    system::require(&[CXX])?;
    let macros = Command::new("c++").args(["-march=native", "-dM", "-E", "-x", "c++", "-"]).read()?;
    let mut macros: Vec<_> = macros.lines().map(str::to_owned).collect();
    macros.sort();
    Ok(macros)
}
