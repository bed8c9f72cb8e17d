//! Downloads from the Hugging Face hub with its own client, which knows the `HF_*` variables, tokens and mirrors.
//!
//! The `hf-hub` crate needs an async runtime from version 1, and before that, response headers that mirrors may drop.

use crate::command::Run;
use crate::pypi;
use anyhow::{Context, Result};
use std::io;
use std::path::PathBuf;

/// The path of a repository's file in the client's cache.
pub fn download(repository: &str, file: &str) -> Result<PathBuf> {
    const SCRIPT: &str = "import sys, huggingface_hub; print(huggingface_hub.hf_hub_download(*sys.argv[1:]))";
    let mut python = pypi::python_with("huggingface_hub", "0.36.0")?;
    python.args(["-c", SCRIPT, repository, file]).stderr(io::stderr());
    let path = python.read().with_context(|| {
        format!("cannot download {file} of {repository}; --models-from takes a folder in place of the hub")
    })?;
    Ok(path.trim_end().into())
}
