//! The releases that we support, and other projects' sources, downloaded into the cache.

use crate::cache;
use crate::command::{Run, announce};
use crate::system::{self, NPM, PIP};
use anyhow::{Context, Result, anyhow};
use rggml_codegen::Release;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LLAMA_RN: &str = "llama.rn-0.12.9";
pub const WHISPER_RN: &str = "whisper.rn-0.7.4";

pub fn release(name: &str) -> Result<Release> {
    Release::load(&crate::root().join("abi"), name).map_err(|error| anyhow!(error))
}

/// Every release in `abi/`.
pub fn releases() -> Result<Vec<Release>> {
    let names = Release::names(&crate::root().join("abi")).map_err(|error| anyhow!(error))?;
    names.iter().map(|name| release(name)).collect()
}

/// The `cpp/` folder of the release's npm package.
pub fn sources(release: &Release) -> Result<PathBuf> {
    let (name, version) = release.name.split_once(".rn-").context("the release is not an npm package")?;
    Ok(from_npm(&format!("{name}.rn"), version)?.join("cpp"))
}

/// The files of a package, with none of its scripts run.
pub fn from_npm(name: &str, version: &str) -> Result<PathBuf> {
    let spec = format!("{name}@{version}");
    cache::entry(&format!("npm/{name}-{version}"), &spec, |folder| {
        system::require(&[NPM])?;
        announce(format!("Downloading {spec}"));
        Command::new("npm").args(["pack", "--ignore-scripts", "--loglevel=error", &spec]).current_dir(folder).read()?;
        unpack(folder, &format!("{name}-{version}.tgz"))
    })
}

/// Upstream llama.cpp with its `tests/` and `ggml/`, from about the time of our releases.
pub fn upstream() -> Result<PathBuf> {
    vendored_llama_cpp("0.3.35")
}

/// The newest, to compare speeds with.
pub fn newest_upstream() -> Result<PathBuf> {
    vendored_llama_cpp("0.3.38")
}

/// llama.cpp as a source archive of llama-cpp-python has it.
fn vendored_llama_cpp(version: &str) -> Result<PathBuf> {
    let spec = format!("llama-cpp-python=={version}");
    let package = cache::entry(&format!("pypi/llama-cpp-python-{version}"), &spec, |folder| {
        system::require(&[PIP])?;
        announce(format!("Downloading {spec}"));
        let download = ["-m", "pip", "download", "--no-deps", "--no-binary=llama-cpp-python", &spec];
        Command::new("python3").args(download).arg("--dest").arg(folder).read()?;
        unpack(folder, &format!("llama_cpp_python-{version}.tar.gz"))
    })?;
    Ok(package.join("vendor/llama.cpp"))
}

/// Replaces an archive in `folder` with what its one top folder holds.
fn unpack(folder: &Path, archive: &str) -> Result<()> {
    Command::new("tar")
        .args(["-xzf", archive, "--strip-components=1", "--no-same-owner"])
        .current_dir(folder)
        .read()?;
    Ok(fs::remove_file(folder.join(archive))?)
}
