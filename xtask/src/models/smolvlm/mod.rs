//! SmolVLM as llama.cpp loads it: a Llama model, and a second GGUF file with the image encoder and its projector.

use super::checkpoint::{Checkpoint, Source, rename};
use super::llama;
use super::tensor::{Tensor, write_gguf};
use crate::cache;
use anyhow::{Context, Result, ensure};
use rggml_gguf::Header;
use rggml_quant::Type;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use std::fs;
use std::path::{Path, PathBuf};

const NAMES: &[(&str, &str)] = &[
    ("model.connector.modality_projection.proj", "mm.model.fc"),
    ("model.vision_model.", "v."),
    ("embeddings.patch_embedding", "patch_embd"),
    ("embeddings.position_embedding", "position_embd"),
    ("post_layernorm", "post_ln"),
    ("encoder.layers", "blk"),
    ("layer_norm", "ln"),
    ("self_attn.", "attn_"),
    ("mlp.fc1", "ffn_up"),
    ("mlp.fc2", "ffn_down"),
    ("_proj", ""),
];

/// The language model and the encoder, both in F16.
pub fn convert(name: &str, source: &Source) -> Result<[PathBuf; 2]> {
    let key = cache::key((source.version()?, include_str!("mod.rs")));
    Ok([
        super::cached(&format!("{name}-text"), &key, |path| write_text(&Checkpoint::open(source)?, path))?,
        super::cached(&format!("{name}-vision"), &key, |path| write_vision(&Checkpoint::open(source)?, path))?,
    ])
}

fn is_text(tensor: &Tensor) -> bool {
    tensor.name.starts_with("model.text_model.") || tensor.name.starts_with("lm_head.")
}

/// Saves the language model as a checkpoint of its own, which converts like any other Llama.
fn write_text(whole: &Checkpoint, path: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    // The image's markers are listed only among the added tokens.
    let mut tokenizer = whole.tokenizer.clone();
    for token in whole.tokenizer["added_tokens"].as_array().into_iter().flatten() {
        tokenizer["model"]["vocab"][token["content"].as_str().context("a token has no text")?] = token["id"].clone();
    }
    fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string())?;
    fs::write(folder.path().join("tokenizer_config.json"), whole.source.json("tokenizer_config.json")?.to_string())?;
    fs::write(folder.path().join("config.json"), whole.config["text_config"].to_string())?;

    let tensors = whole.convert(|tensor| Some(tensor).filter(is_text))?;
    let mut views = Vec::new();
    for Tensor { name, ty, dims, data } in &tensors {
        ensure!(*ty == Type::BF16, "{name} is not in BF16");
        views.push((
            name.replace("text_model.", ""),
            TensorView::new(Dtype::BF16, dims.iter().rev().copied().collect(), data)?,
        ));
    }
    safetensors::serialize_to_file(views, None, &folder.path().join("model.safetensors"))?;
    llama::write(&Checkpoint::open(&Source::Folder(folder.path()))?, Type::F16, path)
}

/// The header gives no size for tiling, so `mtmd` encodes one overview of an image and not a dozen tiles besides.
fn write_vision(whole: &Checkpoint, path: &Path) -> Result<()> {
    let mut header = Header::new();
    header.set("general.architecture", "clip")?;
    header.set("clip.projector_type", "idefics3")?;
    header.set("clip.has_vision_encoder", true)?;
    header.set("clip.use_gelu", true)?;
    let number = |pointer: &str| {
        whole
            .config
            .pointer(pointer)
            .and_then(|number| number.as_f64())
            .with_context(|| format!("config.json has no {pointer}"))
    };
    for (key, pointer) in [
        ("image_size", "/vision_config/image_size"),
        ("patch_size", "/vision_config/patch_size"),
        ("block_count", "/vision_config/num_hidden_layers"),
        ("embedding_length", "/vision_config/hidden_size"),
        ("feed_forward_length", "/vision_config/intermediate_size"),
        ("attention.head_count", "/vision_config/num_attention_heads"),
        ("projection_dim", "/text_config/hidden_size"),
        ("projector.scale_factor", "/scale_factor"),
    ] {
        header.set(format!("clip.vision.{key}"), number(pointer)? as u32)?;
    }
    header.set("clip.vision.attention.layer_norm_epsilon", number("/vision_config/layer_norm_eps")? as f32)?;
    let preprocessor = whole.source.json("preprocessor_config.json")?;
    for key in ["image_mean", "image_std"] {
        let channels: Vec<f32> =
            serde_json::from_value(preprocessor[key].clone()).with_context(|| format!("cannot read {key}"))?;
        header.set(format!("clip.vision.{key}"), &channels[..])?;
    }

    let tensors = whole.convert(|tensor| {
        let ty = if tensor.dims.len() == 1 || tensor.name.contains(".embeddings.") { Type::F32 } else { Type::F16 };
        (!is_text(&tensor)).then(|| Tensor { name: rename(&tensor.name, NAMES), ..tensor }.into_type(ty))
    })?;
    write_gguf(path, header, &tensors)
}
