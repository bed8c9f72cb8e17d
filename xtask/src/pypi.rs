//! Python packages, each installed into a folder of its own in the cache.

use crate::cache;
use crate::command::{Run, announce};
use crate::system::{self, PIP, PYTHON};
use anyhow::Result;
use std::process::Command;

/// A Python that can import the package `name`.
pub fn python_with(name: &str, version: &str) -> Result<Command> {
    system::require(&[PYTHON])?;
    let (spec, python) = (format!("{name}=={version}"), || Command::new("python3"));
    let key = cache::key((&spec, python().arg("--version").read()?));
    let folder = cache::entry(&format!("pypi/{name}"), &key, |folder| {
        system::require(&[PIP])?;
        announce(format!("Downloading {spec}"));
        python().args(["-m", "pip", "install", "--no-compile", &spec, "--target"]).arg(folder).read().map(drop)
    })?;
    let mut python = python();
    python.env("PYTHONPATH", folder);
    Ok(python)
}
