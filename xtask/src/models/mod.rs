//! The models that the demo, the tests and the benchmark run, converted and quantised with our own crates.

mod bert;
mod checkpoint;
pub mod diffusion;
mod gpt2;
mod llama;
mod random;
mod shapes;
mod smolvlm;
mod tensor;
mod whisper;

use crate::cache;
use crate::command::announce;
use anyhow::{Context, Result, bail};
use checkpoint::{Checkpoint, Source};
use rggml_quant::Type;
use std::path::{Path, PathBuf};

pub use shapes::{Cost, Shape, VOCODER_CODES};
pub use whisper::MAGIC as WHISPER_MAGIC;

pub const SMOLLM: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
pub const SMOLLM_360M: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const SMOLVLM: &str = "HuggingFaceTB/SmolVLM-256M-Instruct";
pub const GPT2: &str = "openai-community/gpt2";
pub const WHISPER_TINY: &str = "openai/whisper-tiny";
pub const WHISPER_BASE: &str = "openai/whisper-base";
pub const MINILM: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub const SILERO: &str = "silero-vad-v6.2.0.bin";

/// Files that no registry has.
#[derive(clap::Args)]
pub struct Data {
    /// The folder with jfk.wav, silero-vad-v6.2.0.bin and parakeet-tdt-test.bin [default: ../shared/data]
    #[arg(long, value_name = "DIR", env = "RGGML_TEST_DATA")]
    data: Option<PathBuf>,
}

impl Data {
    pub fn folder(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| crate::root().join("../shared/data"))
    }
}

#[derive(clap::Args)]
pub struct Models {
    /// Takes checkpoints from DIR/SmolLM2-135M-Instruct, DIR/whisper-tiny and so on, and not from the hub
    #[arg(long, value_name = "DIR", env = "RGGML_MODELS")]
    models_from: Option<PathBuf>,
}

impl Models {
    /// The hub's `repository` as a file that its consumer loads, with most weights in `ty`.
    pub fn get(&self, repository: &str, ty: Type) -> Result<PathBuf> {
        match &self.models_from {
            Some(parent) => from_folder(&parent.join(short_name(repository)), ty),
            None => convert(short_name(repository), &Source::Hub(repository), ty),
        }
    }

    /// SmolVLM's language model and its image encoder.
    pub fn smolvlm(&self) -> Result<[PathBuf; 2]> {
        let name = short_name(SMOLVLM);
        match &self.models_from {
            Some(parent) => {
                smolvlm::convert(&format!("{name}-{}", cache::key(parent)), &Source::Folder(&parent.join(name)))
            }
            None => smolvlm::convert(name, &Source::Hub(SMOLVLM)),
        }
    }
}

/// Converts the safetensors checkpoint in `folder`.
pub fn from_folder(folder: &Path, ty: Type) -> Result<PathBuf> {
    let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let name = format!("{}-{}", folder.file_name().unwrap_or_default().display(), cache::key(&folder));
    convert(&name, &Source::Folder(&folder), ty)
}

/// Llama-3.2-1B's shape with random weights, and no tokenizer.
pub fn random_1b(ty: Type) -> Result<PathBuf> {
    cached(&format!("random-1b-{ty}"), "", |path| random::write_1b(ty, 1, path))
}

/// The same with an eighth of the layers and of the vocabulary, for an emulator.
pub fn random_eighth_of_1b(ty: Type) -> Result<PathBuf> {
    cached(&format!("random-eighth-of-1b-{ty}"), "", |path| random::write_1b(ty, 8, path))
}

pub fn random_experts(ty: Type) -> Result<PathBuf> {
    cached(&format!("random-experts-{ty}"), "", |path| random::write_experts(ty, path))
}

/// A LoRA adapter for SmolLM2-135M, with random weights.
pub fn random_adapter() -> Result<PathBuf> {
    cached("random-adapter", "", random::write_adapter)
}

fn convert(name: &str, source: &Source, ty: Type) -> Result<PathBuf> {
    // What the quantiser makes of a sample changes when it does, and no other change to its crate matters.
    let sample = tensor::encode(ty, &random::weights(1024), 256);
    cached(&format!("{name}-{ty}"), &cache::key((source.version()?, sample)), |path| {
        let checkpoint = Checkpoint::open(source)?;
        match checkpoint.config["model_type"].as_str() {
            Some("bert") => bert::write(&checkpoint, ty, path),
            Some("gpt2") => gpt2::write(&checkpoint, ty, path),
            Some("llama") => llama::write(&checkpoint, ty, path),
            Some("whisper") => whisper::write(&checkpoint, ty, path),
            other => bail!("cannot convert a model of type {}: give a GGUF file instead", other.unwrap_or("unknown")),
        }
    })
}

fn cached(name: &str, inputs: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    const FILE: &str = "model.bin";
    let mut converters = cache::contents(&crate::root().join("xtask/src/models"))?;
    // Few models depend on a subfolder's code, so those put it in their `inputs`.
    converters.retain(|(path, _)| path != Path::new("mod.rs") && path.components().count() == 1);
    let folder = cache::entry(&format!("models/{name}"), &cache::key((converters, inputs)), |folder| {
        announce(format!("Writing the model {name}"));
        write(&folder.join(FILE)).with_context(|| format!("cannot make the model {name}"))
    })?;
    Ok(folder.join(FILE))
}

pub fn short_name(repository: &str) -> &str {
    repository.rsplit_once('/').map_or(repository, |(_, name)| name)
}
