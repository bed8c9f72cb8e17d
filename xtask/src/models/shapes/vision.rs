//! Image encoders in F16, as llama.cpp's `mtmd` loads them, with the types that its converter gives their tensors.

use super::blueprint::{Blueprint, Values};
use rggml_quant::Type;

/// SigLIP-Base on one tile, and its projector, from `config.json` of HuggingFaceTB/SmolVLM-256M-Instruct.
pub fn siglip(side: usize, layers: usize) -> Blueprint {
    let (patch, width, ffn_width, merged, text_width) = (16, 768, 3072, 4, 576);
    let patches = (side / patch) * (side / patch);
    let mut model = encoder("idefics3", side, patch, width, text_width);
    model.set_counts(&[
        ("vision.block_count", layers),
        ("vision.feed_forward_length", ffn_width),
        ("vision.attention.head_count", 12),
        ("vision.projector.scale_factor", merged),
    ]);
    model.positions = patches;
    model.product_in(Type::F32, "v.patch_embd", &[patch, patch, 3, width]);
    model.bias("v.patch_embd", &[width]);
    model.tensor("v.position_embd.weight", Type::F32, &[width, patches], Values::Random(-1));
    model.norm_with_bias("v.post_ln", &[width]);
    for layer in 0..layers {
        model.scope = format!("v.blk.{layer}.");
        for name in ["ln1", "ln2"] {
            model.norm_with_bias(name, &[width]);
        }
        for name in ["attn_q", "attn_k", "attn_v", "attn_out"] {
            model.product_with_bias(name, width, width);
        }
        model.full_attention(width, patches);
        model.product_with_bias("ffn_up", width, ffn_width);
        model.product_with_bias("ffn_down", ffn_width, width);
    }
    (model.scope, model.positions) = ("mm.".to_owned(), patches / (merged * merged));
    model.product("model.fc", &[width * merged * merged, text_width]);
    model
}

/// Gemma 3n's encoder, from `mobilenetv5_300m_enc` in timm's `mobilenetv5.py`. The image is 512 pixels wide, not 768.
pub fn mobilenet() -> Blueprint {
    let (side, stem_width, out_width, out_tokens) = (512, 64, 2048, 256);
    // `mtmd` takes the number of tokens from the size of a "patch", and needs the other keys without using them.
    let mut model = encoder("gemma3nv", side, side / out_tokens, out_width, out_width);
    model.set_counts(&[
        ("vision.block_count", 128),
        ("vision.feed_forward_length", 8192),
        ("vision.attention.head_count", 8),
    ]);
    model.positions = side * side / 4;
    model.product_in(Type::F32, "v.conv_stem.conv", &[3, 3, 3, stem_width]);
    model.bias("v.conv_stem.conv", &[1, 1, stem_width]);
    model.norms(&["v.conv_stem.bn"], stem_width);

    let inverted = |first_kernel, growth| Block::Inverted { first_kernel, middle_kernel: 0, growth };
    let halving = |first_kernel| Block::Inverted { first_kernel, middle_kernel: 5, growth: 6 };
    let attending =
        |heads, len, pools_keys, times| [Block::Attention { heads, len, pools_keys }, inverted(0, 2)].repeat(times);
    let stages = [
        (128, vec![Block::Edge; 3]),
        (256, vec![halving(3), inverted(5, 4), inverted(3, 4), inverted(5, 4), inverted(3, 4)]),
        (640, [vec![halving(5)], vec![inverted(5, 4); 7], vec![inverted(0, 1)], attending(12, 64, true, 14)].concat()),
        (1280, [vec![halving(5)], attending(16, 96, false, 19)].concat()),
    ];
    let mut inputs = stem_width;
    for (stage, (width, blocks)) in stages.iter().enumerate() {
        for (index, block) in blocks.iter().enumerate() {
            model.scope = format!("v.blk.{stage}.{index}.");
            block.add_to(&mut model, inputs, *width, index == 0);
            inputs = *width;
        }
    }

    // The last two stages are joined, at the size of the earlier one.
    let joined = stages[2].0 + stages[3].0;
    (model.scope, model.positions) = ("v.msfa.".to_owned(), 4 * model.positions);
    normed_convolution(&mut model, "ffn.pw_exp", [1, 1, joined, 2 * joined]);
    normed_convolution(&mut model, "ffn.pw_proj", [1, 1, 2 * joined, out_width]);
    model.norms(&["norm"], out_width);
    (model.scope, model.positions) = ("mm.".to_owned(), out_tokens);
    model.norms(&["soft_emb_norm"], out_width);
    model.product("input_projection", &[out_width, out_width]);
    model
}

/// A block of MobileNetV5. A kernel of 0 leaves that depthwise convolution out.
#[derive(Clone, Copy)]
enum Block {
    Edge,
    Inverted { first_kernel: usize, middle_kernel: usize, growth: usize },
    Attention { heads: usize, len: usize, pools_keys: bool },
}

impl Block {
    /// A block that `halves` the image leaves a quarter of the positions.
    fn add_to(self, model: &mut Blueprint, inputs: usize, width: usize, halves: bool) {
        let positions_after = if halves { model.positions / 4 } else { model.positions };
        match self {
            Block::Edge => {
                model.positions = positions_after;
                model.product("conv_exp", &[3, 3, inputs, 4 * inputs]);
                model.norms(&["bn1"], 4 * inputs);
                model.product("conv_pwl", &[1, 1, 4 * inputs, width]);
                model.norms(&["bn2"], width);
                return;
            }
            Block::Inverted { first_kernel, middle_kernel, growth } => {
                if first_kernel > 0 {
                    normed_convolution(model, "dw_start", [first_kernel, first_kernel, 1, inputs]);
                }
                normed_convolution(model, "pw_exp", [1, 1, inputs, growth * inputs]);
                model.positions = positions_after;
                if middle_kernel > 0 {
                    normed_convolution(model, "dw_mid", [middle_kernel, middle_kernel, 1, growth * inputs]);
                }
                normed_convolution(model, "pw_proj", [1, 1, growth * inputs, width]);
            }
            Block::Attention { heads, len, pools_keys } => {
                let keys = if pools_keys { model.positions / 4 } else { model.positions };
                model.norms(&["norm"], width);
                model.product("attn.query.proj", &[1, 1, width, heads * len]);
                model.full_attention(heads * len, keys);
                model.product("attn.output.proj", &[1, 1, heads * len, width]);
                model.positions = keys;
                for part in ["attn.key", "attn.value"] {
                    if pools_keys {
                        model.product(&format!("{part}.down_conv"), &[3, 3, 1, width]);
                        model.norms(&[&format!("{part}.norm")], width);
                    }
                    model.product(&format!("{part}.proj"), &[1, 1, width, len]);
                }
                model.positions = positions_after;
            }
        }
        model.constant("layer_scale.gamma", &[1, 1, width], 0.5);
    }
}

fn normed_convolution(model: &mut Blueprint, name: &str, dims: [usize; 4]) {
    model.product(&format!("{name}.conv"), &dims);
    model.norms(&[&format!("{name}.bn")], dims[3]);
}

fn encoder(projector: &str, side: usize, patch: usize, width: usize, text_width: usize) -> Blueprint {
    let mut model = Blueprint::new("clip", Type::F16);
    model.set("projector_type", projector);
    model.set("has_vision_encoder", true);
    model.set("use_gelu", true);
    model.set("vision.attention.layer_norm_epsilon", 1e-6f32);
    model.set("vision.image_mean", &[0.5f32; 3][..]);
    model.set("vision.image_std", &[0.5f32; 3][..]);
    model.set_counts(&[
        ("vision.image_size", side),
        ("vision.patch_size", patch),
        ("vision.embedding_length", width),
        ("vision.projection_dim", text_width),
    ]);
    model
}
