//! Language models give the right answers on our library.

use super::{Options, Tally, floats, on_or_off};
use crate::command::Run;
use crate::consumer::Driver;
use crate::machine::Machine::Host;
use crate::models::{MINILM, SMOLLM};
use crate::package::LLAMA_RN;
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::path::Path;

pub fn answers(options: &Options, tally: &mut Tally) -> Result<()> {
    let model = options.models.get(SMOLLM, Type::Q8_0)?;
    let driver = Driver::on_ours(LLAMA_RN, Host)?;
    for threads in ["1", "2"] {
        // llama.cpp quantises a cache only with flash attention.
        for (flash_attention, cache) in [(true, "f16"), (false, "f16"), (true, "q8_0")] {
            let flash_attention = on_or_off(flash_attention);
            tally.measure(&format!("threads {threads}, flash attention {flash_attention}, {cache} cache"), || {
                ask(&driver, &model, &["--threads", threads, "--flash-attention", flash_attention, "--cache", cache])
            });
        }
    }
    Ok(())
}

/// The start of the model's answer to a question that it should know.
pub fn ask(driver: &Driver, model: &Path, settings: &[&str]) -> Result<String> {
    let question = ["--prompt", "What is the capital of France?", "--tokens", "12"];
    let answer = driver.command("chat", model).args(settings).args(question).read()?;
    ensure!(answer.contains("Paris"), "the answer is {answer:?}");
    Ok(format!("{:?}", answer.trim()))
}

pub fn embeddings(options: &Options, tally: &mut Tally) -> Result<()> {
    const SENTENCES: [&str; 3] =
        ["A cat sleeps on the warm sofa.", "The kitten is napping on a couch.", "Interest rates rose again in March."];
    let model = options.models.get(MINILM, Type::F16)?;
    let (ours, oracle) = (Driver::on_ours(LLAMA_RN, Host)?, Driver::on_oracle(LLAMA_RN)?);
    for flash_attention in [true, false].map(on_or_off) {
        tally.measure(&format!("MiniLM, flash attention {flash_attention}"), || {
            let embed = |driver: &Driver, sentence| {
                floats(driver.command("embed", &model).args([
                    "--flash-attention",
                    flash_attention,
                    "--prompt",
                    sentence,
                ]))
            };
            let mut embeddings = Vec::new();
            for sentence in SENTENCES {
                let embedding = embed(&ours, sentence)?;
                let agreement = cosine(&embedding, &embed(&oracle, sentence)?);
                ensure!(agreement > 0.9999, "the cosine with the C library's is {agreement} for {sentence:?}");
                embeddings.push(embedding);
            }
            let [alike, unlike] = [1, 2].map(|other| cosine(&embeddings[0], &embeddings[other]));
            let finding = format!("like sentences score {alike:.2}, unlike ones {unlike:.2}");
            ensure!(alike > 0.5 && unlike < 0.2, finding);
            Ok(finding)
        });
    }
    Ok(())
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}
