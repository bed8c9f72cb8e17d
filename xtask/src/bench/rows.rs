//! What the benchmark runs, and how much arithmetic and reading each row needs at least.

use crate::models::{self, Cost, Models, SMOLLM, Shape, VOCODER_CODES, WHISPER_BASE};
use crate::package::{CLASSIC, LLAMA_RN, WHISPER_RN};
use anyhow::Result;
use rggml_quant::Type;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub enum Model {
    Random1B,
    SmolLm,
    WhisperBase,
    Language(Shape),
    /// Runs once over its whole input, and generates nothing.
    Encoder(Shape),
}

pub struct Row {
    /// What the command line calls it.
    pub name: &'static str,
    pub title: &'static str,
    pub release: &'static str,
    pub model: Model,
    pub ty: Type,
    pub flash_attention: bool,
    pub cache: Type,
    /// The tokens that are in the context before the timing starts.
    pub depth: usize,
}

const fn row(name: &'static str, title: &'static str, model: Model, ty: Type) -> Row {
    let release =
        if matches!(model, Model::WhisperBase | Model::Encoder(Shape::Parakeet)) { WHISPER_RN } else { LLAMA_RN };
    Row { name, title, release, model, ty, flash_attention: true, cache: Type::F16, depth: 0 }
}

/// The row whose memory and load time are reported too.
pub const MEMORY_ROW: &str = "1b-q4_0";

pub const ROWS: &[Row] = &[
    row(MEMORY_ROW, "1B Q4_0", Model::Random1B, Type::Q4_0),
    row("1b-q4_k_m", "1B Q4_K_M", Model::Random1B, Type::Q4_K),
    row("1b-q8_0", "1B Q8_0", Model::Random1B, Type::Q8_0),
    row("1b-iq4_xs", "1B IQ4_XS", Model::Random1B, Type::IQ4_XS),
    row("1b-q1_0", "1B Q1_0", Model::Language(Shape::OneBit), Type::Q1_0),
    row("qwen3.5", "Qwen3.5-0.8B Q4_0", Model::Language(Shape::Qwen35), Type::Q4_0),
    row("lfm2", "LFM2-700M Q4_0", Model::Language(Shape::Lfm2), Type::Q4_0),
    row("gemma3", "Gemma 3 270M Q4_0", Model::Language(Shape::Gemma3), Type::Q4_0),
    row("gemma4", "Gemma 4 E2B Q4_0", Model::Language(Shape::Gemma4), Type::Q4_0),
    row("granite", "Granite 4.0 H 350M Q4_0", Model::Language(Shape::Granite), Type::Q4_0),
    row("experts", "32 experts Q4_0", Model::Language(Shape::Experts), Type::Q4_0),
    row("smollm-f16", "SmolLM2-135M F16", Model::SmolLm, Type::F16),
    Row {
        depth: 4096,
        ..row("depth-f16", "SmolLM2-135M Q8_0 after 4,096 tokens, F16 cache", Model::SmolLm, Type::Q8_0)
    },
    Row {
        depth: 4096,
        cache: Type::Q8_0,
        ..row("depth-q8_0", "SmolLM2-135M Q8_0 after 4,096 tokens, Q8_0 cache", Model::SmolLm, Type::Q8_0)
    },
    row("whisper-f16-flash", "whisper-base F16, flash attention", Model::WhisperBase, Type::F16),
    Row {
        flash_attention: false,
        ..row("whisper-f16-plain", "whisper-base F16, no flash attention", Model::WhisperBase, Type::F16)
    },
    row("whisper-q5_1", "whisper-base Q5_1, flash attention", Model::WhisperBase, Type::Q5_1),
    Row {
        release: CLASSIC,
        ..row("classic-f16", "whisper-base F16, whisper.rn 0.4.0-rc.8", Model::WhisperBase, Type::F16)
    },
    Row {
        release: CLASSIC,
        ..row("classic-q5_1", "whisper-base Q5_1, whisper.rn 0.4.0-rc.8", Model::WhisperBase, Type::Q5_1)
    },
    row("encoder-siglip", "SigLIP-Base F16, 512 pixels", Model::Encoder(Shape::SigLip), Type::F16),
    row("encoder-mobilenet", "MobileNetV5 F16, 512 pixels", Model::Encoder(Shape::MobileNet), Type::F16),
    row("encoder-parakeet", "Parakeet 0.6B F16, 10 s", Model::Encoder(Shape::Parakeet), Type::F16),
    row(
        "encoder-wavtokenizer",
        "WavTokenizer's vocoder F16, 512 codes",
        Model::Encoder(Shape::WavTokenizer),
        Type::F16,
    ),
];

/// Operations or bytes: an amount of work, or how much of each the machine does in a second.
#[derive(Default)]
pub struct Work {
    pub int8: f64,
    pub float: f64,
    pub bytes: f64,
}

impl Work {
    /// How many times a second a machine with these `ceilings` could do this work.
    pub fn best_rate(&self, ceilings: &Work) -> f64 {
        1.0 / f64::max(self.int8 / ceilings.int8 + self.float / ceilings.float, self.bytes / ceilings.bytes)
    }
}

impl Row {
    pub fn model_file(&self, models: &Models) -> Result<PathBuf> {
        match self.model {
            Model::Random1B => models::random_1b(self.ty),
            Model::SmolLm => models.get(SMOLLM, self.ty),
            Model::WhisperBase => models.get(WHISPER_BASE, self.ty),
            Model::Language(shape) | Model::Encoder(shape) => shape.file(),
        }
    }

    /// The project in `xtask/consumers` that runs it, if the usual driver cannot.
    pub fn own_driver(&self) -> Option<&'static str> {
        match self.model {
            Model::Encoder(Shape::SigLip | Shape::MobileNet) => Some("vision"),
            Model::Encoder(Shape::Parakeet) => Some("parakeet"),
            _ => None,
        }
    }

    pub fn is_language_model(&self) -> bool {
        !matches!(self.model, Model::WhisperBase | Model::Encoder(_))
    }

    /// What the driver counts in the prompt: tokens, or else one run of an encoder. Only a language model's can be `chosen`.
    pub fn prompt_tokens(&self, chosen: Option<u16>) -> usize {
        match self.model {
            Model::Encoder(Shape::WavTokenizer) => VOCODER_CODES,
            Model::WhisperBase | Model::Encoder(_) => 1,
            _ => chosen.map_or(if self.depth > 0 { 256 } else { 512 }, usize::from),
        }
    }

    pub fn generated_tokens(&self) -> usize {
        match self.model {
            Model::Encoder(_) => 0,
            Model::WhisperBase => 64,
            _ => 32,
        }
    }

    /// The work of one prompt token or one run of the encoder, and of one generated token.
    pub fn work(&self, model_file: &Path, prompt_tokens: usize) -> Result<[Work; 2]> {
        let bytes_each = |ty: Type| ty.block_bytes() as f64 / ty.block_len() as f64;
        let file_bytes = fs::metadata(model_file)?.len() as f64;
        // A token meets each weight outside the embeddings once, and attends to the past and half of its prompt.
        let llama = |weights: f64, layers: f64, width: f64, kv_width: f64| {
            let past = self.depth as f64;
            let attention = 4.0 * layers * width * (past + prompt_tokens as f64 / 2.0);
            (2.0 * weights, attention, file_bytes + 2.0 * layers * kv_width * past * bytes_each(self.cache))
        };
        let (matmul, float, bytes) = match self.model {
            Model::Random1B => llama(973e6, 16.0, 2048.0, 512.0),
            Model::SmolLm => llama(106e6, 30.0, 576.0, 192.0),
            // The encoder's run includes the keys and values of cross attention, which the decoder then reads.
            Model::WhisperBase => (66.0e9, 30.7e9, 48.6e6 * bytes_each(self.ty) + 18.4e6),
            Model::Language(shape) => return Ok(counted_work(shape.cost(), prompt_tokens, 1)),
            Model::Encoder(shape) => return Ok(counted_work(shape.cost(), 0, prompt_tokens)),
        };
        let (int8, float) = if self.ty == Type::F16 { (0.0, float + matmul) } else { (matmul, float) };
        Ok([Work { int8, float, bytes: 0.0 }, Work { bytes, ..Work::default() }])
    }
}

/// The same from a model's own count, which is shared among `parts`.
fn counted_work(cost: Cost, prompt_tokens: usize, parts: usize) -> [Work; 2] {
    let keys_seen =
        |reach: usize| (0..prompt_tokens).map(|past| reach.min(past + 1)).sum::<usize>() as f64 / prompt_tokens as f64;
    let attention: f64 = cost.attention.iter().map(|&(width, reach)| 4.0 * width as f64 * keys_seen(reach)).sum();
    let [int8, float] = [cost.int8, cost.float + attention].map(|operations| operations / parts as f64);
    [Work { int8, float, bytes: 0.0 }, Work { bytes: cost.bytes, ..Work::default() }]
}
