//! Language models, with no tokenizer.
//!
//! Each has the types that llama.cpp's quantiser gives it. For Q4_0 that is Q6_K in the embeddings, which also make the
//! logits, or Q8_0 where a row is not a whole number of its blocks. Routers and short convolutions stay in F32.

use super::blueprint::{Blueprint, Values};
use rggml_quant::Type;
use std::ops::{Deref, DerefMut};

/// The shape of Qwen/Qwen3.5-0.8B: every fourth layer attends, and the rest are gated delta nets.
pub fn qwen35(divisor: usize) -> Blueprint {
    const HEADS: Heads = Heads { queries: 8, keys: 2, len: 256 };
    let (layers, width, ffn_width) = (24 / divisor, 1024, 3584);
    let (delta_heads, delta_len, kernel) = (16, 128, 4);
    let delta_width = delta_heads * delta_len;
    let mut model = Model::new("qwen35", Type::Q4_0, [layers, width, ffn_width], HEADS);
    model.embeddings(Type::Q6_K, 248_320 / divisor, "output_norm");
    model.set_recurrence(delta_heads, delta_width, delta_len, delta_heads, kernel);
    model.set_counts(&[("full_attention_interval", 4), ("rope.dimension_count", 64)]);
    model.set("rope.dimension_sections", &[11i32, 11, 10, 0][..]);
    model.set("rope.freq_base", 1e7f32);
    for layer in 0..layers {
        model.start_layer(layer, &["attn_norm", "post_attention_norm"]);
        if layer % 4 == 3 {
            // Each head's query comes with a gate.
            model.product("attn_q", &[width, 2 * HEADS.query_width()]);
            model.keys_and_values(HEADS);
            model.attend(HEADS, WHOLE_CONTEXT);
            model.norms(&["attn_q_norm", "attn_k_norm"], HEADS.len);
        } else {
            model.product("attn_qkv", &[width, 3 * delta_width]);
            model.product("attn_gate", &[width, delta_width]);
            model.product("ssm_alpha", &[width, delta_heads]);
            model.product("ssm_beta", &[width, delta_heads]);
            model.product_in(Type::F32, "ssm_conv1d", &[kernel, 3 * delta_width]);
            model.decays(&[delta_heads]);
            model.norms(&["ssm_norm"], delta_len);
            model.product("ssm_out", &[delta_width, width]);
            // The state is multiplied by the key, updated, and multiplied by the query.
            model.state(delta_width * delta_len, 3);
        }
        model.feed_forward(ffn_width);
    }
    model.blueprint
}

/// The shape of LiquidAI/LFM2-700M: six layers attend, and the rest are short convolutions.
pub fn lfm2() -> Blueprint {
    const HEADS: Heads = Heads { queries: 24, keys: 8, len: 64 };
    const ATTENDING: &[usize] = &[2, 5, 8, 10, 12, 14];
    let (layers, width, ffn_width, kernel) = (16, 1536, 6912, 3);
    let mut model = Model::new("lfm2", Type::Q4_0, [layers, width, ffn_width], HEADS);
    model.embeddings(Type::Q6_K, 65_536, "token_embd_norm");
    model.set_attending(ATTENDING, layers, HEADS);
    model.set_counts(&[("shortconv.l_cache", kernel)]);
    for layer in 0..layers {
        model.start_layer(layer, &["attn_norm", "ffn_norm"]);
        if ATTENDING.contains(&layer) {
            model.attention(HEADS, WHOLE_CONTEXT);
            model.norms(&["attn_q_norm", "attn_k_norm"], HEADS.len);
        } else {
            model.product("shortconv.in_proj", &[width, 3 * width]);
            model.product_in(Type::F32, "shortconv.conv", &[kernel, width]);
            model.product("shortconv.out_proj", &[width, width]);
        }
        model.feed_forward(ffn_width);
    }
    model.blueprint
}

const GEMMA_NORMS: &[&str] = &["attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm"];
const GEMMA_VOCABULARY: usize = 262_144;
const GEMMA_WINDOW: usize = 512;

/// The shape of google/gemma-3-270m: five layers in six see a window.
pub fn gemma3() -> Blueprint {
    const HEADS: Heads = Heads { queries: 4, keys: 1, len: 256 };
    let (layers, width, ffn_width) = (18, 640, 2048);
    let mut model = Model::new("gemma3", Type::Q4_0, [layers, width, ffn_width], HEADS);
    model.embeddings(Type::Q8_0, GEMMA_VOCABULARY, "output_norm");
    model.set_counts(&[("attention.sliding_window", GEMMA_WINDOW)]);
    for layer in 0..layers {
        model.start_layer(layer, GEMMA_NORMS);
        model.attention(HEADS, if layer % 6 == 5 { WHOLE_CONTEXT } else { GEMMA_WINDOW });
        model.norms(&["attn_q_norm", "attn_k_norm"], HEADS.len);
        model.feed_forward(ffn_width);
    }
    model.blueprint
}

/// Gemma 4 E2B, from the header of Unsloth's GGUF of google/gemma-4-E2B-it. Four layers in five see a window, the last 20
/// read the caches of earlier ones and have twice the feed-forward width, and each has a small embedding of its own.
pub fn gemma4() -> Blueprint {
    const WINDOW_HEADS: Heads = Heads { queries: 8, keys: 1, len: 256 };
    const WHOLE_HEADS: Heads = Heads { len: 512, ..WINDOW_HEADS };
    let (layers, caching_layers, width, layer_width) = (35, 15, 1536, 256);
    let ffn_width = |layer| if layer < caching_layers { 6144 } else { 12_288 };
    let has_window = |layer| layer % 5 != 4;
    let mut model = Model::new("gemma4", Type::Q4_0, [layers, width, ffn_width(0)], WHOLE_HEADS);
    model.set("feed_forward_length", &(0..layers).map(|layer| ffn_width(layer) as i32).collect::<Vec<_>>()[..]);
    model.set("attention.sliding_window_pattern", &(0..layers).map(has_window).collect::<Vec<_>>()[..]);
    model.set("rope.freq_base_swa", 1e4f32);
    model.set("final_logit_softcapping", 30f32);
    model.set_counts(&[
        ("attention.sliding_window", GEMMA_WINDOW),
        ("attention.shared_kv_layers", layers - caching_layers),
        ("attention.key_length_swa", WINDOW_HEADS.len),
        ("attention.value_length_swa", WINDOW_HEADS.len),
        ("rope.dimension_count_swa", WINDOW_HEADS.len),
        ("embedding_length_per_layer_input", layer_width),
    ]);
    model.embeddings(Type::Q6_K, GEMMA_VOCABULARY, "output_norm");
    // Only looked up, so it gets the smaller type: the file has 2.7 GB even so.
    let table = [layers * layer_width, GEMMA_VOCABULARY];
    model.tensor("per_layer_token_embd.weight", Type::Q4_0, &table, Values::for_sums_of(layer_width));
    model.product_in(Type::BF16, "per_layer_model_proj", &[width, layers * layer_width]);
    model.norms(&["per_layer_proj_norm"], layer_width);
    model.constant("rope_freqs.weight", &[WHOLE_HEADS.len / 2], 1.0);
    for layer in 0..layers {
        let (heads, reach) =
            if has_window(layer) { (WINDOW_HEADS, GEMMA_WINDOW) } else { (WHOLE_HEADS, WHOLE_CONTEXT) };
        model.start_layer(layer, GEMMA_NORMS);
        model.product("attn_q", &[width, heads.query_width()]);
        model.norms(&["attn_q_norm"], heads.len);
        if layer < caching_layers {
            model.keys_and_values(heads);
            // Nothing else scales this model's scores.
            model.constant("attn_k_norm.weight", &[heads.len], (heads.len as f32).sqrt().recip());
        }
        model.attend(heads, reach);
        model.feed_forward(ffn_width(layer));
        model.product("inp_gate", &[width, layer_width]);
        model.product("proj", &[layer_width, width]);
        model.norms(&["post_norm"], width);
        model.constant("layer_output_scale.weight", &[1], 0.75);
    }
    model.blueprint
}

/// A made-up size of Qwen3's experts, with 1.3 billion weights: 32 experts, of which a token uses eight.
pub fn experts() -> Blueprint {
    const HEADS: Heads = Heads { queries: 16, keys: 8, len: 64 };
    let (layers, width, ffn_width, experts, used) = (24, 1024, 512, 32, 8);
    let mut model = Model::new("qwen3moe", Type::Q4_0, [layers, width, ffn_width], HEADS);
    model.embeddings(Type::Q6_K, 49_152, "output_norm");
    model.set_counts(&[
        ("expert_count", experts),
        ("expert_used_count", used),
        ("expert_feed_forward_length", ffn_width),
    ]);
    for layer in 0..layers {
        model.start_layer(layer, &["ffn_norm"]);
        // Random attention makes the tokens alike, and they would then all choose the same experts.
        model.constant("attn_norm.weight", &[width], 0.05);
        model.attention(HEADS, WHOLE_CONTEXT);
        model.norms(&["attn_q_norm", "attn_k_norm"], HEADS.len);
        model.product_in(Type::F32, "ffn_gate_inp", &[width, experts]);
        model.experts("ffn_gate_exps", [width, ffn_width, experts], used);
        model.experts("ffn_up_exps", [width, ffn_width, experts], used);
        model.experts("ffn_down_exps", [ffn_width, width, experts], used);
    }
    model.blueprint
}

/// Granite 4.0 H 350M, from the model card and `config.json` of ibm-granite/granite-4.0-h-350m: four layers attend,
/// without positions, and the rest are Mamba-2.
pub fn granite() -> Blueprint {
    const HEADS: Heads = Heads { queries: 12, keys: 4, len: 64 };
    const ATTENDING: &[usize] = &[10, 13, 17, 27];
    let (layers, width, ffn_width) = (32, 768, 2048);
    let (scan_heads, scan_width, state_len, kernel) = (48, 1536, 128, 4);
    let convolved = scan_width + 2 * state_len;
    let mut model = Model::new("granitehybrid", Type::Q4_0, [layers, width, ffn_width], HEADS);
    model.embeddings(Type::Q6_K, 100_352, "output_norm");
    model.set_attending(ATTENDING, layers, HEADS);
    model.set_recurrence(scan_heads, scan_width, state_len, 1, kernel);
    model.set("rope.scaling.finetuned", false);
    let scales =
        [("attention.scale", 0.015625f32), ("embedding_scale", 12.0), ("residual_scale", 0.246), ("logit_scale", 3.0)];
    scales.into_iter().for_each(|(key, scale)| model.set(key, scale));
    for layer in 0..layers {
        model.start_layer(layer, &["attn_norm", "ffn_norm"]);
        if ATTENDING.contains(&layer) {
            model.attention(HEADS, WHOLE_CONTEXT);
        } else {
            model.product("ssm_in", &[width, scan_width + convolved + scan_heads]);
            model.product_in(Type::F32, "ssm_conv1d", &[kernel, convolved]);
            model.bias("ssm_conv1d", &[convolved]);
            model.decays(&[1, scan_heads]);
            model.constant("ssm_d", &[1, scan_heads], 1.0);
            model.norms(&["ssm_norm"], scan_width);
            model.product("ssm_out", &[scan_width, width]);
            // The state is updated, and multiplied by the output's projection.
            model.state(scan_width * state_len, 2);
        }
        model.feed_forward(ffn_width);
    }
    model.blueprint
}

/// Llama-3.2-1B's shape, as in the other 1B models here. Even the embeddings have one bit, as the Bonsai models' do.
pub fn one_bit() -> Blueprint {
    const HEADS: Heads = Heads { queries: 32, keys: 8, len: 64 };
    let (layers, width, ffn_width) = (16, 2048, 8192);
    let mut model = Model::new("llama", Type::Q1_0, [layers, width, ffn_width], HEADS);
    model.embeddings(Type::Q1_0, 128_256, "output_norm");
    for layer in 0..layers {
        model.start_layer(layer, &["attn_norm", "ffn_norm"]);
        model.attention(HEADS, WHOLE_CONTEXT);
        model.feed_forward(ffn_width);
    }
    model.blueprint
}

const WHOLE_CONTEXT: usize = usize::MAX;

#[derive(Clone, Copy)]
struct Heads {
    queries: usize,
    keys: usize,
    len: usize,
}

impl Heads {
    fn query_width(self) -> usize {
        self.queries * self.len
    }
}

/// A blueprint, with the parts that llama.cpp's architectures share.
struct Model {
    blueprint: Blueprint,
    width: usize,
}

impl Deref for Model {
    type Target = Blueprint;

    fn deref(&self) -> &Blueprint {
        &self.blueprint
    }
}

impl DerefMut for Model {
    fn deref_mut(&mut self) -> &mut Blueprint {
        &mut self.blueprint
    }
}

impl Model {
    fn new(architecture: &'static str, main: Type, [layers, width, ffn_width]: [usize; 3], heads: Heads) -> Model {
        let mut model = Model { blueprint: Blueprint::new(architecture, main), width };
        model.settings.push(("tokenizer.ggml.model".to_owned(), "none".into()));
        model.set_counts(&[
            ("context_length", 32_768),
            ("block_count", layers),
            ("embedding_length", width),
            ("feed_forward_length", ffn_width),
            ("attention.head_count", heads.queries),
            ("attention.head_count_kv", heads.keys),
            ("attention.key_length", heads.len),
            ("attention.value_length", heads.len),
            ("rope.dimension_count", heads.len),
        ]);
        model.set("attention.layer_norm_rms_epsilon", 1e-6f32);
        model.set("rope.freq_base", 1e6f32);
        model
    }

    /// A hybrid's other layers have no key heads.
    fn set_attending(&mut self, attending: &[usize], layers: usize, heads: Heads) {
        let keys = |layer| if attending.contains(&layer) { heads.keys as i32 } else { 0 };
        self.set("attention.head_count_kv", &(0..layers).map(keys).collect::<Vec<_>>()[..]);
    }

    fn set_recurrence(&mut self, heads: usize, width: usize, state_len: usize, groups: usize, kernel: usize) {
        self.set_counts(&[
            ("ssm.time_step_rank", heads),
            ("ssm.inner_size", width),
            ("ssm.state_size", state_len),
            ("ssm.group_count", groups),
            ("ssm.conv_kernel", kernel),
        ]);
    }

    /// A generated token reads all of them for its logits, and a prompt's tokens do not.
    fn embeddings(&mut self, ty: Type, vocabulary: usize, last_norm: &str) {
        let width = self.width;
        self.set_counts(&[("vocab_size", vocabulary)]);
        self.tensor("token_embd.weight", ty, &[width, vocabulary], Values::for_sums_of(width));
        self.cost.bytes += ty.row_bytes(width * vocabulary) as f64;
        self.norms(&[last_norm], width);
    }

    fn start_layer(&mut self, layer: usize, norms: &[&str]) {
        self.scope = format!("blk.{layer}.");
        self.blueprint.norms(norms, self.width);
    }

    fn attention(&mut self, heads: Heads, reach: usize) {
        self.blueprint.product("attn_q", &[self.width, heads.query_width()]);
        self.keys_and_values(heads);
        self.attend(heads, reach);
    }

    fn keys_and_values(&mut self, heads: Heads) {
        for name in ["attn_k", "attn_v"] {
            self.blueprint.product(name, &[self.width, heads.keys * heads.len]);
        }
    }

    fn attend(&mut self, heads: Heads, reach: usize) {
        self.cost.attention.push((heads.query_width(), reach));
        self.blueprint.product("attn_output", &[heads.query_width(), self.width]);
    }

    /// As in a trained model, some heads remember hundreds of tokens, and others hardly one.
    fn decays(&mut self, dims: &[usize]) {
        self.tensor("ssm_a", Type::F32, dims, Values::Ramp(-0.05, -16.0));
        self.constant("ssm_dt.bias", &[dims.iter().product()], -3.0);
    }

    fn feed_forward(&mut self, ffn_width: usize) {
        self.blueprint.product("ffn_gate", &[self.width, ffn_width]);
        self.blueprint.product("ffn_up", &[self.width, ffn_width]);
        self.blueprint.product("ffn_down", &[ffn_width, self.width]);
    }
}
