//! `cargo xtask demo`: llama.rn's llama.cpp answers a question, and whisper.rn's whisper.cpp transcribes speech.

use crate::command::announce;
use crate::consumer::Driver;
use crate::machine::Machine::Host;
use crate::models::{self, Models, SMOLLM, WHISPER_TINY};
use crate::package::{LLAMA_RN, WHISPER_RN};
use crate::{audio, cache};
use anyhow::{Context, Result, ensure};
use rggml_quant::Type;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

#[derive(clap::Args)]
pub struct Options {
    /// Your own model: a GGUF file, a whisper.cpp .bin file, or a folder with a SmolLM or Whisper checkpoint.
    /// Give it twice to replace both models
    #[arg(long, value_name = "PATH")]
    model: Vec<PathBuf>,
    /// The question to ask
    #[arg(long, default_value = "What is the capital of France?")]
    prompt: String,
    /// The most tokens in the answer
    #[arg(long, default_value_t = 256)]
    tokens: u16,
    /// A WAV, FLAC, Ogg or MP3 file to transcribe [default: a sentence spoken by espeak-ng]
    #[arg(long, value_name = "FILE")]
    audio: Option<PathBuf>,
    /// The language of the audio, such as en or de [default: detected for your own audio]
    #[arg(long)]
    language: Option<String>,
    /// How many threads compute [default: one for each core, up to 4]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=512))]
    threads: Option<u16>,
    #[command(flatten)]
    models: Models,
}

pub fn run(options: &Options) -> Result<()> {
    // The user's own files come first, so that a wrong path is reported before the long builds.
    let scratch = tempfile::tempdir()?;
    let own_audio = options.audio.as_ref().map(|recording| audio::decode(recording, scratch.path())).transpose()?;
    let (mut chat_model, mut speech_model) = (None, None);
    for path in &options.model {
        let file = if path.is_dir() { models::from_folder(path, Type::Q8_0)? } else { path.clone() };
        let slot = if is_whisper(&file)? { &mut speech_model } else { &mut chat_model };
        *slot = Some(file);
    }
    let threads = options.threads.map_or(thread::available_parallelism()?.get().min(4), usize::from);
    let settings = ["--flash-attention", "on", "--threads", &threads.to_string()];
    announce(format!("Downloads and builds are kept in {}", cache::dir()?.display()));

    let model = chat_model.map_or_else(|| options.models.get(SMOLLM, Type::Q8_0), Ok)?;
    let mut chat = Driver::on_ours(LLAMA_RN, Host)?.command("chat", &model);
    announce(format!("{LLAMA_RN} on rggml answers \"{}\"", options.prompt));
    show(chat.args(settings).args(["--prompt", &options.prompt, "--tokens", &options.tokens.to_string()]))?;

    let language = options.language.as_deref().unwrap_or(if own_audio.is_some() { "auto" } else { "en" });
    let samples = own_audio.map_or_else(audio::speech, Ok)?;
    let model = speech_model.map_or_else(|| options.models.get(WHISPER_TINY, Type::F16), Ok)?;
    let mut transcribe = Driver::on_ours(WHISPER_RN, Host)?.command("transcribe", &model);
    let recording = options.audio.as_ref().map_or("espeak-ng's speech".into(), |path| path.display().to_string());
    announce(format!("{WHISPER_RN} on rggml transcribes {recording}"));
    show(transcribe.args(settings).args(["--language", language, "--audio"]).arg(samples))
}

fn is_whisper(model: &Path) -> Result<bool> {
    let mut start = Vec::new();
    let read = File::open(model).and_then(|file| file.take(4).read_to_end(&mut start));
    read.with_context(|| format!("cannot read {}", model.display()))?;
    Ok(start == models::WHISPER_MAGIC)
}

/// Runs a driver, which explains its own failures.
fn show(driver: &mut Command) -> Result<()> {
    let status = driver.status()?;
    ensure!(status.success(), "the demo stopped ({status})");
    Ok(())
}
