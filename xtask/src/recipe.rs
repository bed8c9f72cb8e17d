//! The CMake projects in `xtask/consumers/` and `packaging/react-native/compare/`, built in the cache.

use crate::cache;
use crate::command::Run;
use crate::machine::{self, Machine};
use crate::system::{self, CMAKE, CXX, NINJA};
use anyhow::Result;
use rggml_codegen::Release;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

/// The npm package ships these, since `npx rggml compare` builds them too.
const SHIPPED: [&str; 3] = ["drivers", "engine", "oracle"];

/// Where the project `name` is.
pub fn folder(name: &str) -> PathBuf {
    let parent = if SHIPPED.contains(&name) { "packaging/react-native/compare" } else { "xtask/consumers" };
    crate::root().join(parent).join(name)
}

/// A project's files. Its hash is the same in every checkout that has the same text.
#[derive(Hash)]
pub struct Recipe(Vec<(PathBuf, Vec<u8>)>);

impl Recipe {
    pub fn read(name: &str) -> Result<Recipe> {
        Ok(Recipe(cache::contents(&folder(name))?))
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
    pub fn build(&self, machine: Machine, prefix: &Path, variables: &[(&str, &OsStr)]) -> Result<()> {
        system::require(&[CMAKE, CXX, NINJA])?;
        let [source, build] = ["recipe", "build"].map(|name| prefix.join(name));
        for (path, text) in &self.0 {
            let path = source.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&source))?;
            fs::write(path, text)?;
        }
        let mut configure = Command::new("cmake");
        configure.args(["-G", "Ninja", "--no-warn-unused-cli", "-S"]).arg(&source).arg("-B").arg(&build);
        if let Some(target) = machine.target() {
            configure.arg("--toolchain").arg(machine::toolchain_file(target));
        }
        for (name, value) in [("CMAKE_INSTALL_PREFIX", prefix.as_os_str())].iter().chain(variables) {
            configure.arg(OsString::from_iter([format!("-D{name}=").as_ref(), *value]));
        }
        configure.read()?;
        Command::new("cmake").arg("--build").arg(&build).stdout(io::stderr()).run()?;
        Ok(fs::remove_dir_all(build)?)
    }
}
