//! What the benchmark runs, and how much arithmetic and reading each row needs at least.

use crate::models::{self, Models, SMOLLM, WHISPER_BASE};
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
    let release = if matches!(model, Model::WhisperBase) { WHISPER_RN } else { LLAMA_RN };
    Row { name, title, release, model, ty, flash_attention: true, cache: Type::F16, depth: 0 }
}

/// The row whose memory and load time are reported too.
pub const MEMORY_ROW: &str = "1b-q4_0";

pub const ROWS: &[Row] = &[
    row(MEMORY_ROW, "1B Q4_0", Model::Random1B, Type::Q4_0),
    row("1b-q4_k_m", "1B Q4_K_M", Model::Random1B, Type::Q4_K),
    row("1b-q8_0", "1B Q8_0", Model::Random1B, Type::Q8_0),
    row("1b-iq4_xs", "1B IQ4_XS", Model::Random1B, Type::IQ4_XS),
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
        }
    }

    pub fn prompt_tokens(&self) -> usize {
        if self.depth > 0 { 256 } else { 512 }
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
        };
        let (int8, float) = if self.ty == Type::F16 { (0.0, float + matmul) } else { (matmul, float) };
        Ok([Work { int8, float, bytes: 0.0 }, Work { bytes, ..Work::default() }])
    }
}
