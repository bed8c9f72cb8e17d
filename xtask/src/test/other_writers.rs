//! GGUF files that PyPI's `gguf` reads and writes. Most published models come from it.

use super::{Options, Tally, library as c_tests};
use crate::command::Run;
use crate::models::MINILM;
use crate::package::{self, LLAMA_RN};
use crate::pypi;
use anyhow::{Context, Result, ensure};
use rggml_gguf::{Header, Reader, Type};
use std::fs;
use std::path::Path;
use std::process::Command;

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [copy, example] = ["copy.gguf", "example.gguf"].map(|name| scratch.path().join(name));
    let (model, upstream) = (options.models.get(MINILM, Type::F16)?, package::upstream()?);
    python()?.arg(upstream.join("gguf-py/examples/writer.py")).current_dir(&scratch).read()?;
    tally.check("Python's gguf and ours agree on a model", || survives_python(&model, &copy));

    tally.measure("both libraries read the files of Python's gguf alike", || {
        let mut files = vec![copy, example.clone()];
        for entry in fs::read_dir(upstream.join("models"))? {
            files.extend(Some(entry?.path()).filter(|path| path.extension().is_some_and(|end| end == "gguf")));
        }
        c_tests::programs(&package::release(LLAMA_RN)?, "compare.gguf")?[0].args(&files).read()?;
        Ok(format!("{} files", files.len()))
    });
    Ok(())
}

fn python() -> Result<Command> {
    pypi::python_with("gguf", "0.19.0")
}

/// Python reads every key and tensor of `original` and writes them to `copy`, where we must find the same.
fn survives_python(original: &Path, copy: &Path) -> Result<()> {
    const NAME: &str = "модель \"1\"";
    python()?.args(["-m", "gguf.scripts.gguf_new_metadata", "--general-name", NAME]).args([original, copy]).read()?;
    let (original, copy) = (fs::read(original)?, fs::read(copy)?);
    let (mut expected, found) =
        (Reader::from_bytes(&original).read_header()?, Reader::from_bytes(&copy).read_header()?);
    expected.set("general.name", NAME)?;
    ensure!(found.values() == expected.values(), "the keys differ");
    ensure!(found.tensors() == expected.tensors(), "the tensors' descriptions differ");
    ensure!(data(&copy, &found)? == data(&original, &expected)?, "the tensors' data differs");
    Ok(())
}

fn data<'a>(file: &'a [u8], header: &Header) -> Result<&'a [u8]> {
    let start = file.len().checked_sub(header.data_size() as usize).context("the file is too short")?;
    Ok(&file[start..])
}
