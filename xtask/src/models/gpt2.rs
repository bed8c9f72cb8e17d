//! GPT-2 in GGUF. Its rows are whole blocks of every type, and some of its activations are thousands of times the rest.

use super::checkpoint::{Checkpoint, rename};
use super::tensor::{Tensor, write_gguf};
use anyhow::Result;
use rggml_gguf::Header;
use rggml_quant::Type;
use std::path::Path;

const NAMES: &[(&str, &str)] = &[
    ("wte.", "token_embd."),
    ("wpe.", "position_embd."),
    ("ln_f.", "output_norm."),
    ("h.", "blk."),
    ("ln_1", "attn_norm"),
    ("ln_2", "ffn_norm"),
    ("attn.c_attn", "attn_qkv"),
    ("attn.c_proj", "attn_output"),
    ("mlp.c_fc", "ffn_up"),
    ("mlp.c_proj", "ffn_down"),
];

pub fn write(checkpoint: &Checkpoint, ty: Type, path: &Path) -> Result<()> {
    let mut header = Header::new();
    header.set("general.architecture", "gpt2")?;
    for (key, setting) in [
        ("gpt2.block_count", "n_layer"),
        ("gpt2.embedding_length", "n_embd"),
        ("gpt2.attention.head_count", "n_head"),
        ("gpt2.context_length", "n_ctx"),
    ] {
        header.set(key, checkpoint.count(setting)?)?;
    }
    header.set("gpt2.feed_forward_length", 4 * checkpoint.count("n_embd")?)?;
    header.set("gpt2.attention.layer_norm_epsilon", checkpoint.number("layer_norm_epsilon")?)?;
    checkpoint.add_byte_pairs("gpt-2", &mut header)?;

    let tensors = checkpoint.convert(|mut tensor| {
        // This one is the causal mask.
        if tensor.name.ends_with(".attn.bias") {
            return None;
        }
        tensor.name = rename(&tensor.name, NAMES);
        Some(match tensor.name.split('.').next() {
            Some("blk") if tensor.dims.len() == 2 => transposed(tensor).into_type(ty),
            Some("token_embd") if matches!(ty, Type::F16 | Type::Q8_0) => tensor.into_type(ty),
            Some("token_embd") => tensor.into_type(Type::Q6_K),
            _ => tensor.into_type(Type::F32),
        })
    })?;
    write_gguf(path, header, &tensors)
}

/// The checkpoint has a row for each input, and ggml one for each output.
fn transposed(matrix: Tensor) -> Tensor {
    let (size, columns, rows) = (matrix.ty.block_bytes(), matrix.dims[0], matrix.dims[1]);
    let mut data = Vec::with_capacity(matrix.data.len());
    for column in 0..columns {
        for row in 0..rows {
            data.extend_from_slice(&matrix.data[(row * columns + column) * size..][..size]);
        }
    }
    Tensor { dims: vec![rows, columns], data, ..matrix }
}
