//! Models with random weights, for when only the shapes and types matter.

use super::llama::Shape;
use super::tensor::{Tensor, encode, write_gguf};
use anyhow::Result;
use rggml_gguf::Header;
use rggml_quant::Type;
use std::collections::HashMap;
use std::path::Path;

const LLAMA_1B: Shape = Shape {
    layers: 16,
    width: 2048,
    ffn_width: 8192,
    heads: 32,
    kv_heads: 8,
    vocabulary: 128_256,
    context: 8192,
    rope_base: 500_000.0,
    epsilon: 1e-5,
};

/// The same bell-shaped values on every call, about as large as trained weights.
pub fn weights(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| (random.f32() + random.f32() + random.f32() - 1.5) * 0.04).collect()
}

pub fn write_1b(main: Type, divisor: u32, path: &Path) -> Result<()> {
    let shape = Shape { layers: LLAMA_1B.layers / divisor, vocabulary: LLAMA_1B.vocabulary / divisor, ..LLAMA_1B };
    write(&shape, None, main, path)
}

/// Four layers as wide as a small model's, each with 32 experts of which a token uses four.
pub fn write_experts(main: Type, path: &Path) -> Result<()> {
    let shape = Shape { layers: 4, width: 1024, ffn_width: 512, heads: 16, vocabulary: 8192, ..LLAMA_1B };
    write(&shape, Some(32), main, path)
}

fn write(shape: &Shape, experts: Option<usize>, main: Type, path: &Path) -> Result<()> {
    let [width, ffn_width, kv_width] =
        [shape.width, shape.ffn_width, shape.kv_heads * shape.head_width()].map(|dim| dim as usize);
    let mut layout = vec![
        ("token_embd".to_owned(), vec![width, shape.vocabulary as usize]),
        ("output_norm".to_owned(), vec![width]),
    ];
    for layer in 0..shape.layers {
        let parts = [
            ("attn_norm", vec![width]),
            ("attn_q", vec![width, width]),
            ("attn_k", vec![width, kv_width]),
            ("attn_v", vec![width, kv_width]),
            ("attn_output", vec![width, width]),
            ("ffn_norm", vec![width]),
        ];
        layout.extend(parts.map(|(part, dims)| (format!("blk.{layer}.{part}"), dims)));
        let suffix = if experts.is_some() { "_exps" } else { "" };
        for (part, dims) in [("gate", [width, ffn_width]), ("up", [width, ffn_width]), ("down", [ffn_width, width])] {
            layout.push((format!("blk.{layer}.ffn_{part}{suffix}"), dims.into_iter().chain(experts).collect()));
        }
        layout.extend(experts.map(|experts| (format!("blk.{layer}.ffn_gate_inp"), vec![width, experts])));
    }

    // Quantising a billion weights takes minutes, so each matrix repeats one sample.
    // Its length is a prime number of blocks, which keeps neighbouring rows different.
    let sample = weights(4099 * 256);
    let mut samples = HashMap::from([(Type::F32, bytemuck::cast_slice(&[1f32; 256]).to_vec())]);
    let mut tensors = Vec::new();
    for (name, dims) in layout {
        let name = format!("{name}.weight");
        let ty = shape.tensor_type(main, &name, &dims);
        let sample = samples.entry(ty).or_insert_with(|| encode(ty, &sample, 256));
        let size = dims.iter().product::<usize>() / ty.block_len() * ty.block_bytes();
        let mut data = sample.repeat(size.div_ceil(sample.len()));
        data.truncate(size);
        tensors.push(Tensor { name, ty, dims, data });
    }
    let mut header = shape.header()?;
    if let Some(experts) = experts {
        header.set("llama.expert_count", experts as u32)?;
        header.set("llama.expert_used_count", 4u32)?;
    }
    header.set("tokenizer.ggml.model", "none")?;
    write_gguf(path, header, &tensors)
}

pub fn write_adapter(path: &Path) -> Result<()> {
    const RANK: usize = 8;
    let mut header = Header::new();
    header.set("general.architecture", "llama")?;
    header.set("general.type", "adapter")?;
    header.set("adapter.type", "lora")?;
    header.set("adapter.lora.alpha", 4.0 * RANK as f32)?;
    let mut tensors = Vec::new();
    for layer in 0..30 {
        for (part, inputs, outputs) in [("attn_q", 576, 576), ("attn_v", 576, 192), ("ffn_down", 1536, 576)] {
            for (half, dims) in [("a", [inputs, RANK]), ("b", [RANK, outputs])] {
                let (name, ty) = (format!("blk.{layer}.{part}.weight.lora_{half}"), Type::F16);
                tensors.push(Tensor {
                    name,
                    ty,
                    dims: dims.into(),
                    data: encode(ty, &weights(dims[0] * dims[1]), dims[0]),
                });
            }
        }
    }
    write_gguf(path, header, &tensors)
}
