//! Llama models in GGUF.

use super::checkpoint::{Checkpoint, rename};
use super::tensor::write_gguf;
use anyhow::{Result, ensure};
use rggml_gguf::Header;
use rggml_quant::Type;
use std::path::Path;

const NAMES: &[(&str, &str)] = &[
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("model.layers", "blk"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.", "attn_"),
    ("mlp.", "ffn_"),
    ("_proj", ""),
];

pub struct Shape {
    pub layers: u32,
    pub width: u32,
    pub ffn_width: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub vocabulary: u32,
    pub context: u32,
    pub rope_base: f32,
    pub epsilon: f32,
}

impl Shape {
    pub fn head_width(&self) -> u32 {
        self.width / self.heads
    }

    pub fn header(&self) -> Result<Header> {
        let mut header = Header::new();
        header.set("general.architecture", "llama")?;
        header.set("llama.block_count", self.layers)?;
        header.set("llama.embedding_length", self.width)?;
        header.set("llama.feed_forward_length", self.ffn_width)?;
        header.set("llama.attention.head_count", self.heads)?;
        header.set("llama.attention.head_count_kv", self.kv_heads)?;
        header.set("llama.attention.layer_norm_rms_epsilon", self.epsilon)?;
        header.set("llama.vocab_size", self.vocabulary)?;
        header.set("llama.context_length", self.context)?;
        header.set("llama.rope.freq_base", self.rope_base)?;
        header.set("llama.rope.dimension_count", self.head_width())?;
        Ok(header)
    }

    /// A tensor's type in a model that is mostly `main`, with Q4_K standing for llama.cpp's Q4_K_M mix.
    pub fn tensor_type(&self, main: Type, name: &str, dims: &[usize]) -> Type {
        let layer = name.split('.').nth(1).and_then(|layer| layer.parse::<u32>().ok());
        let gets_more_bits = match layer {
            None => true,
            Some(layer) => {
                let (first, last) = (self.layers / 8, 7 * self.layers / 8);
                let is_chosen = layer < first || layer >= last || (layer - first) % 3 == 2;
                main == Type::Q4_K && is_chosen && (name.contains("attn_v") || name.contains("ffn_down"))
            }
        };
        let wanted = match main {
            _ if dims.len() == 1 => Type::F32,
            Type::F16 | Type::Q8_0 => main,
            _ if gets_more_bits => Type::Q6_K,
            _ => main,
        };
        match wanted {
            _ if dims[0].is_multiple_of(wanted.block_len()) => wanted,
            _ if !dims[0].is_multiple_of(32) => Type::F16,
            Type::Q4_K => Type::Q5_0,
            Type::IQ4_XS => Type::IQ4_NL,
            _ => Type::Q8_0,
        }
    }
}

pub fn write(checkpoint: &Checkpoint, ty: Type, path: &Path) -> Result<()> {
    let splits_digits = checkpoint.tokenizer["pre_tokenizer"]["pretokenizers"][0]["type"] == "Digits";
    ensure!(
        splits_digits && checkpoint.config["rope_scaling"].is_null(),
        "of the Llama models, only SmolLM's can be converted here: give a GGUF file instead"
    );
    let shape = Shape {
        layers: checkpoint.count("num_hidden_layers")?,
        width: checkpoint.count("hidden_size")?,
        ffn_width: checkpoint.count("intermediate_size")?,
        heads: checkpoint.count("num_attention_heads")?,
        kv_heads: checkpoint.count("num_key_value_heads")?,
        vocabulary: checkpoint.count("vocab_size")?,
        context: checkpoint.count("max_position_embeddings")?,
        rope_base: checkpoint.number("rope_theta")?,
        epsilon: checkpoint.number("rms_norm_eps")?,
    };
    let mut header = shape.header()?;
    add_tokenizer(checkpoint, &mut header)?;

    let tensors = checkpoint.convert(|mut tensor| {
        tensor.name = rename(&tensor.name, NAMES);
        if tensor.name.contains("attn_q.") || tensor.name.contains("attn_k.") {
            let row_bytes = tensor.data.len() / tensor.dims.last().unwrap_or(&1);
            tensor.data = pair_rotary_rows(&tensor.data, row_bytes, shape.head_width() as usize);
        }
        let ty = shape.tensor_type(ty, &tensor.name, &tensor.dims);
        Some(tensor.into_type(ty))
    })?;
    write_gguf(path, header, &tensors)
}

fn add_tokenizer(checkpoint: &Checkpoint, header: &mut Header) -> Result<()> {
    checkpoint.add_byte_pairs("smollm", header)?;
    if let Some(template) = checkpoint.source.json("tokenizer_config.json")?["chat_template"].as_str() {
        header.set("tokenizer.chat_template", template)?;
    }
    Ok(())
}

/// Transformers rotates element `i` of a head with element `i + half`; llama.cpp rotates neighbours.
fn pair_rotary_rows(data: &[u8], row_bytes: usize, head_width: usize) -> Vec<u8> {
    let heads = data.chunks(row_bytes * head_width).map(|head| head.split_at(head.len() / 2));
    let pairs = heads.flat_map(|(low, high)| low.chunks(row_bytes).zip(high.chunks(row_bytes)));
    pairs.flat_map(|(low, high)| [low, high]).collect::<Vec<_>>().concat()
}
