//! The two ggml libraries of a release: ours, and the C one that its package vendors (the oracle).
//!
//! They have the same soname, so `LD_LIBRARY_PATH` decides which of them a program runs on.

use crate::cmake::Build;
use crate::command::{Run, announce, cargo};
use crate::machine::Machine;
use crate::recipe::Recipe;
use crate::{cache, package};
use anyhow::Result;
use rggml_codegen::Release;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// A shared ggml, and the machine that it is to run on.
#[derive(Clone)]
pub struct Library {
    pub path: PathBuf,
    pub machine: Machine,
}

impl Library {
    /// A command that runs `program` on this library.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = self.machine.command(program);
        command.env("LD_LIBRARY_PATH", self.path.parent().unwrap_or(&self.path));
        command
    }
}

/// The package's C library: for this very CPU, or for the oldest that an emulated target has.
pub fn oracle(release: &Release, machine: Machine) -> Result<Library> {
    let flags = if machine.target().is_none() { "-O3;-march=native" } else { "-O2" };
    oracle_built_with(release, machine, "", &[("FLAGS", flags)])
}

/// The same, quick to build and slow to run.
pub fn unoptimised_oracle(release: &Release) -> Result<Library> {
    match release.name == package::LLAMA_CPP {
        true => Ok(Library { path: package::prebuilt_llama_cpp()?.join("lib/libggml.so"), machine: Machine::Host }),
        false => oracle_built_with(release, Machine::Host, "-O0", &[("FLAGS", "-O0")]),
    }
}

/// The same from other settings of the recipe `oracle`, which `variant` names in the cache.
pub fn oracle_built_with(
    release: &Release,
    machine: Machine,
    variant: &str,
    settings: &[(&str, &str)],
) -> Result<Library> {
    let recipe = Recipe::read("oracle")?;
    let key = cache::key((&recipe, machine.compiler()?, settings, package::key(release)?));
    let folder = cache::entry(&format!("oracle/{}{variant}", machine.folder(&release.name)), &key, |folder| {
        let sources = package::sources(release)?;
        announce(format!("Building the C ggml of {}{variant}", machine.folder(&release.name)));
        let mut variables = vec![("PACKAGE", sources.as_os_str()), ("LIBRARY", release.library.as_ref())];
        variables.extend(settings.iter().map(|(name, value)| (*name, OsStr::new(value))));
        // Older trees take their version from the command line.
        let version = sources.join("ggml-version.h");
        let include = format!("-include \"{}\"", version.display());
        variables.extend(version.exists().then(|| ("CMAKE_C_FLAGS", OsStr::new(&include))));
        recipe.build(machine, folder, &variables)?;
        link_soname(release, &folder.join("lib"))
    })?;
    Ok(Library { path: folder.join("lib").join(file_name(release)), machine })
}

/// Lets a program that was linked to ours find the library in `folder`. The recipe gives every ggml the number 0.
fn link_soname(release: &Release, folder: &Path) -> Result<()> {
    if release.so_version() != "0" {
        let name = format!("{}.{}", file_name(release), release.so_version());
        std::os::unix::fs::symlink(file_name(release), folder.join(name))?;
    }
    Ok(())
}

/// Our optimised library.
pub fn ours(release: &Release, machine: Machine) -> Result<Library> {
    let (target, key) = (target_dir(), cache::key((build_key()?, machine.compiler()?)));
    let folder = target.join("rggml").join(machine.folder(&release.name));
    let path = folder.join(file_name(release));
    cache::ensure(&folder, &key, |_| {
        announce(format!("Building rggml for {}", machine.folder(&release.name)));
        if machine.target().is_some() {
            let build = Build { release, target: machine.target() };
            build.make(&[], &["rggml_cargo"])?;
            fs::copy(build.dir().join("lib").join(file_name(release)), &path)?;
        } else {
            let _lock = cache::lock(&target.join("rggml"))?;
            let build = ["build", "--release", "--package", "rggml", "--target-dir"];
            cargo().args(build).arg(&target).env("RGGML_ABI", abi_file(release)).run()?;
            fs::copy(target.join("release/librggml.so"), &path)?;
        }
        Ok(())
    })?;
    Ok(Library { path, machine })
}

/// Changes with whatever cargo builds the library from.
///
/// Releases share one target folder so that the kernels compile once. Cargo then remembers only the last release,
/// so we keep a copy of each under this key.
pub fn build_key() -> Result<String> {
    let inputs = ["Cargo.toml", "Cargo.lock", "build.rs", ".cargo", "abi", "src", "crates"];
    let sources: Vec<_> =
        inputs.iter().map(|path| cache::contents(&crate::root().join(path))).collect::<Result<_>>()?;
    let mut settings: Vec<_> =
        env::vars().filter(|(name, _)| name.contains("RUSTFLAGS") || name.starts_with("CARGO_PROFILE_")).collect();
    settings.sort();
    Ok(cache::key((sources, settings, cargo().arg("--version").read()?)))
}

/// A named release as CMake names it to cargo, which rebuilds when the spelling changes.
pub fn abi_file(release: &Release) -> PathBuf {
    crate::root().join(format!("abi/{}.toml", release.name))
}

/// Where this checkout's build outputs go.
pub fn target_dir() -> PathBuf {
    crate::root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub fn file_name(release: &Release) -> String {
    format!("lib{}.so", release.library)
}
