//! Python packages, each installed into a folder of its own in the cache.

use crate::cache;
use crate::command::{Run, announce};
use crate::system::{self, PIP, PYTHON};
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

/// A Python that can import the package `name`.
pub fn python_with(name: &str, version: &str) -> Result<Command> {
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", installed(name, version)?);
    Ok(python)
}

/// The folder that the package `name` is installed in.
pub fn installed(name: &str, version: &str) -> Result<PathBuf> {
    system::require(&[PYTHON])?;
    let (spec, python) = (format!("{name}=={version}"), || Command::new("python3"));
    let key = cache::key((&spec, python().arg("--version").read()?));
    cache::entry(&format!("pypi/{name}"), &key, |folder| {
        system::require(&[PIP])?;
        announce(format!("Downloading {spec}"));
        python().args(["-m", "pip", "install", "--no-compile", &spec, "--target"]).arg(folder).read().map(drop)
    })
}

/// The files of a package's source archive.
pub fn sources(name: &str, version: &str) -> Result<PathBuf> {
    let spec = format!("{name}=={version}");
    cache::entry(&format!("pypi/{name}-{version}"), &spec, |folder| {
        system::require(&[PIP])?;
        announce(format!("Downloading {spec}"));
        let downloads = tempfile::tempdir()?;
        let download = ["-m", "pip", "download", "--no-deps", "--no-binary", name, &spec, "--dest"];
        Command::new("python3").args(download).arg(downloads.path()).read()?;
        let archive = downloads.path().join(format!("{}-{version}.tar.gz", name.replace('-', "_")));
        let unpack = ["--strip-components=1", "--no-same-owner", "-xzf"];
        Command::new("tar").args(unpack).arg(archive).current_dir(folder).read().map(drop)
    })
}
