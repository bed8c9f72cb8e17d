//! SmolVLM reads a picture through llama.rn's `mtmd`, as it does on the C library.

use super::{Options, Tally, agreement, on_or_off};
use crate::command::Run;
use crate::consumer::Driver;
use crate::library::{self, Library};
use crate::machine::Machine::Host;
use crate::package::{self, LLAMA_RN};
use anyhow::{Result, ensure};
use std::fs;

const PROMPT: &str = "<|im_start|>User:<__media__>What is the name of this newspaper?<end_of_utterance>\nAssistant:";

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let (release, [model, projector]) = (package::release(LLAMA_RN)?, options.models.smolvlm()?);
    // The front page of the New York Times after the first landing on the moon.
    let image = package::upstream()?.join("tools/mtmd/test-1.jpeg");
    let look = |library: Library, threads, flash_attention| -> Result<(Vec<f32>, String)> {
        let embeddings = tempfile::NamedTempFile::new()?;
        let mut command = Driver::of_project("vision", &release, library)?.command("look", &model);
        command
            .arg("--projector")
            .arg(&projector)
            .arg("--image")
            .arg(&image)
            .arg("--embeddings")
            .arg(embeddings.path());
        command.args(["--prompt", PROMPT, "--threads", threads, "--flash-attention", on_or_off(flash_attention)]);
        let answer = command.read()?.trim().to_owned();
        Ok((bytemuck::pod_collect_to_vec(&fs::read(embeddings)?), answer))
    };
    let (expected_embeddings, expected_answer) = look(library::oracle(&release, Host)?, "1", true)?;
    ensure!(expected_answer.contains("New York Times"), "the C library's answer is {expected_answer:?}");
    for flash_attention in [true, false] {
        tally.measure(&format!("SmolVLM, flash attention {}", on_or_off(flash_attention)), || {
            let (embeddings, answer) = look(library::ours(&release, Host)?, "2", flash_attention)?;
            let error = agreement(&embeddings, &expected_embeddings)?;
            ensure!(answer == expected_answer, "the answer is {answer:?}, and the C library's {expected_answer:?}");
            Ok(format!("{answer:?}, from embeddings with {error}"))
        });
    }
    Ok(())
}
