//! A model that cannot be loaded gives NULL and a log line with the cause.

use super::{Options, Tally};
use crate::consumer::Driver;
use crate::machine::Machine::Host;
use crate::models::{SMOLLM, WHISPER_TINY};
use crate::package::{LLAMA_RN, WHISPER_RN};
use anyhow::{Context, Result, ensure};
use rggml_quant::Type;
use std::fs;
use std::path::Path;

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let gguf = fs::read(options.models.get(SMOLLM, Type::Q8_0)?)?;
    let whisper = fs::read(options.models.get(WHISPER_TINY, Type::F16)?)?;
    let (llama_cpp, whisper_cpp) = (Driver::on_ours(LLAMA_RN, Host)?, Driver::on_ours(WHISPER_RN, Host)?);
    let mut future = gguf[..4096].to_vec();
    future[4] = 99;
    // whisper.cpp passes the type numbers of a file to ggml unchecked.
    let with_type_at = |offset: usize, number: u8| [&whisper[..offset], &[number], &whisper[offset + 1..]].concat();
    const VECTOR: &[u8] = b"encoder.ln_post.bias";
    let name = whisper.windows(VECTOR.len()).position(|text| text == VECTOR).context("the model lacks a tensor")?;
    let (new_model_type, new_tensor_type) = (with_type_at(44, 99), with_type_at(name - 8, 99));

    // The driver, the file's content, and what the log must say.
    let cases: [(&str, &Driver, Option<&[u8]>, &str); 14] = [
        ("llama.cpp, a missing file", &llama_cpp, None, "No such file"),
        ("llama.cpp, an empty file", &llama_cpp, Some(&[]), "cut off"),
        ("llama.cpp, a file cut off in its header", &llama_cpp, Some(&gguf[..14]), "cut off"),
        ("llama.cpp, a file cut off in its vocabulary", &llama_cpp, Some(&gguf[..600_000]), "cut off"),
        ("llama.cpp, a file cut off in its weights", &llama_cpp, Some(&gguf[..gguf.len() / 2]), "incomplete"),
        ("llama.cpp, a whisper model", &llama_cpp, Some(&whisper), "not a GGUF"),
        ("llama.cpp, a web page", &llama_cpp, Some(b"<!DOCTYPE html><title>Not found</title>"), "not a GGUF"),
        ("llama.cpp, a later version of GGUF", &llama_cpp, Some(&future), "99"),
        ("whisper.cpp, a missing file", &whisper_cpp, None, "failed to open"),
        (
            "whisper.cpp, a file cut off in its weights",
            &whisper_cpp,
            Some(&whisper[..whisper.len() / 2]),
            "not all tensors",
        ),
        ("whisper.cpp, a model of an unknown type", &whisper_cpp, Some(&new_model_type), "bad ftype"),
        ("whisper.cpp, a tensor of an unknown type", &whisper_cpp, Some(&new_tensor_type), "wrong size"),
        ("whisper.cpp, a GGUF model", &whisper_cpp, Some(&gguf[..4096]), "bad magic"),
        ("whisper.cpp, a web page", &whisper_cpp, Some(b"<!DOCTYPE html><title>Not found</title>"), "bad magic"),
    ];
    for (name, driver, content, cause) in cases {
        let scratch = tempfile::tempdir()?;
        let model = scratch.path().join("model");
        content.map(|content| fs::write(&model, content)).transpose()?;
        tally.measure(name, || refusal(driver, &model, cause));
    }
    Ok(())
}

/// The line of the log that names `cause`.
fn refusal(driver: &Driver, model: &Path, cause: &str) -> Result<String> {
    let output = driver.command("bench", model).output()?;
    let log = String::from_utf8_lossy(&output.stderr).replace(&*model.to_string_lossy(), "FILE");
    let was_refused = output.status.code() == Some(1) && log.contains("cannot load the model");
    ensure!(was_refused, "the driver ended with {}:\n{log}", output.status);
    let line = log.lines().find(|line| line.contains(cause));
    Ok(line.with_context(|| format!("the log does not say {cause:?}:\n{log}"))?.to_owned())
}
