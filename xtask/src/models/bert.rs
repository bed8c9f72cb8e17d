//! BERT sentence encoders in GGUF.

use super::checkpoint::{Checkpoint, rename};
use super::tensor::write_gguf;
use anyhow::{Context, Result};
use rggml_gguf::{Header, Value};
use rggml_quant::Type;
use std::path::Path;

const NAMES: &[(&str, &str)] = &[
    ("embeddings.word_embeddings", "token_embd"),
    ("embeddings.position_embeddings", "position_embd"),
    ("embeddings.token_type_embeddings", "token_types"),
    ("embeddings.LayerNorm", "token_embd_norm"),
    ("encoder.layer", "blk"),
    ("attention.self.query", "attn_q"),
    ("attention.self.key", "attn_k"),
    ("attention.self.value", "attn_v"),
    ("attention.output.dense", "attn_output"),
    ("attention.output.LayerNorm", "attn_output_norm"),
    ("intermediate.dense", "ffn_up"),
    ("output.dense", "ffn_down"),
    ("output.LayerNorm", "layer_output_norm"),
];

const MEAN_POOLING: u32 = 1;

pub fn write(checkpoint: &Checkpoint, ty: Type, path: &Path) -> Result<()> {
    let mut header = Header::new();
    header.set("general.architecture", "bert")?;
    for (key, setting) in [
        ("bert.block_count", "num_hidden_layers"),
        ("bert.embedding_length", "hidden_size"),
        ("bert.feed_forward_length", "intermediate_size"),
        ("bert.attention.head_count", "num_attention_heads"),
        ("bert.context_length", "max_position_embeddings"),
        ("tokenizer.ggml.token_type_count", "type_vocab_size"),
    ] {
        header.set(key, checkpoint.count(setting)?)?;
    }
    header.set("bert.attention.layer_norm_epsilon", checkpoint.number("layer_norm_eps")?)?;
    header.set("bert.attention.causal", false)?;
    header.set("bert.pooling_type", MEAN_POOLING)?;

    let tokens = checkpoint.tokens()?;
    for (key, name) in [("bos", "[CLS]"), ("seperator", "[SEP]"), ("unknown", "[UNK]")] {
        let id = tokens.iter().position(|token| *token == name).with_context(|| format!("there is no {name} token"))?;
        header.set(format!("tokenizer.ggml.{key}_token_id"), id as u32)?;
    }
    header.set("tokenizer.ggml.model", "bert")?;
    header.set("tokenizer.ggml.tokens", Value::string_array(tokens.into_iter().map(mark_word_start))?)?;
    header.set("tokenizer.ggml.token_type", &checkpoint.token_types()?[..])?;

    let tensors = checkpoint.convert(|mut tensor| {
        if tensor.name.starts_with("pooler.") || tensor.name.ends_with("position_ids") {
            return None;
        }
        tensor.name = rename(&tensor.name, NAMES);
        let is_matrix =
            tensor.dims.len() == 2 && ["blk.", "token_embd."].iter().any(|part| tensor.name.starts_with(part));
        Some(tensor.into_type(if is_matrix { ty } else { Type::F32 }))
    })?;
    write_gguf(path, header, &tensors)
}

/// WordPiece marks the pieces that continue a word; llama.cpp marks those that start one.
fn mark_word_start(token: &str) -> String {
    match token.strip_prefix("##") {
        Some(rest) => rest.to_owned(),
        None if token.starts_with('[') && token.ends_with(']') => token.to_owned(),
        None => format!("\u{2581}{token}"),
    }
}
