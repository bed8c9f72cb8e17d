//! Downloads from the Hugging Face hub with its own client, which knows the `HF_*` variables, tokens and mirrors.
//!
//! The `hf-hub` crate needs an async runtime from version 1, and before that, response headers that mirrors may drop.

use crate::cache;
use crate::command::{Run, announce};
use crate::system::{self, PIP, PYTHON};
use anyhow::{Context, Result};
use std::io;
use std::path::PathBuf;
use std::process::Command;

const CLIENT: &str = "huggingface_hub==0.36.0";

/// The path of a repository's file in the client's cache.
pub fn download(repository: &str, file: &str) -> Result<PathBuf> {
    const SCRIPT: &str = "import sys, huggingface_hub; print(huggingface_hub.hf_hub_download(*sys.argv[1:]))";
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", client()?).args(["-c", SCRIPT, repository, file]).stderr(io::stderr());
    let path = python.read().with_context(|| {
        format!("cannot download {file} of {repository}; --models-from takes a folder in place of the hub")
    })?;
    Ok(path.trim_end().into())
}

fn client() -> Result<PathBuf> {
    system::require(&[PYTHON])?;
    let python = Command::new("python3").arg("--version").read()?;
    cache::entry("pypi/huggingface_hub", &cache::key((CLIENT, python)), |folder| {
        system::require(&[PIP])?;
        announce(format!("Downloading {CLIENT}"));
        Command::new("python3")
            .args(["-m", "pip", "install", "--no-compile", CLIENT, "--target"])
            .arg(folder)
            .read()
            .map(drop)
    })
}
