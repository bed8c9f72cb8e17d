//! A speech recogniser and a vocoder in F16.

use super::blueprint::{Blueprint, Values};
use super::write::words;
use crate::models::WHISPER_MAGIC;
use rggml_quant::Type;

/// Parakeet for whisper.cpp, from `config.json` of nvidia/parakeet-tdt-0.6b-v3, with a window of ten seconds.
/// Only the encoder's work is counted.
pub fn parakeet() -> Blueprint {
    let (frames, mels, channels, subsampling) = (1000, 128, 256, 8);
    let (layers, width, heads, kernel) = (24, 1024, 8, 9);
    let (vocabulary, decoder_layers, decoder_width, durations, tokens_in_a_frame) = (8192, 2, 640, 5, 10);
    let (half_precision, fft_len, window_len) = (1, 512, 400);

    let mut preamble = WHISPER_MAGIC.to_vec();
    preamble.extend(words([vocabulary, frames, width, heads, layers, mels, half_precision, fft_len, subsampling]));
    preamble.extend(words([channels, kernel, decoder_width, decoder_layers, durations, tokens_in_a_frame]));
    // The benchmark starts from a spectrogram, so the filters and the window are zeros.
    preamble.extend(words([mels, fft_len / 2 + 1].into_iter().chain(vec![0; mels * (fft_len / 2 + 1)])));
    preamble.extend(words([window_len].into_iter().chain(vec![0; window_len])));
    preamble.extend(words((0..durations).chain([vocabulary])));
    for token in (0..vocabulary).map(|id| id.to_string()) {
        preamble.extend(words([token.len()]).into_iter().chain(token.bytes()));
    }
    let mut model = Blueprint::new("parakeet", Type::F16);
    model.preamble = Some(preamble);

    // Each convolution over 3 by 3 halves both the frames and the bands.
    (model.scope, model.positions) = ("encoder.pre_encode.".to_owned(), frames * mels);
    for (index, side) in [(0, 3), (2, 3), (3, 1), (5, 3), (6, 1)] {
        let (name, inputs) = (format!("conv.{index}"), if side == 3 { 1 } else { channels });
        model.positions /= if side == 3 { 4 } else { 1 };
        model.product_in(Type::F32, &name, &[side, side, inputs, channels]);
        model.bias(&name, &[1, 1, channels]);
    }
    let steps = frames / subsampling;
    model.positions = steps;
    model.product_with_bias("out", mels / subsampling * channels, width);

    for layer in 0..layers {
        model.scope = format!("encoder.layers.{layer}.");
        for name in
            ["norm_feed_forward1", "norm_self_att", "norm_conv", "conv.batch_norm", "norm_feed_forward2", "norm_out"]
        {
            model.norm_with_bias(name, &[width]);
        }
        for name in ["feed_forward1", "feed_forward2"] {
            model.product(&format!("{name}.linear1"), &[width, 4 * width]);
            model.product(&format!("{name}.linear2"), &[4 * width, width]);
        }
        model.product("conv.pointwise_conv1", &[width, 2 * width]);
        model.product_in(Type::F32, "conv.depthwise_conv", &[kernel, width]);
        model.constant("conv.batch_norm.running_mean", &[width], 0.1);
        model.constant("conv.batch_norm.running_var", &[width], 0.5);
        model.tensor("conv.batch_norm.num_batches_tracked", Type::I32, &[1], Values::Zeros);
        model.product("conv.pointwise_conv2", &[width, width]);
        for part in ["q", "k", "v", "out"] {
            model.product(&format!("self_attn.linear_{part}"), &[width, width]);
        }
        for name in ["self_attn.pos_bias_u", "self_attn.pos_bias_v"] {
            model.tensor(name, Type::F32, &[width / heads, heads], Values::Random(-2));
        }
        // Each query is also scored against every distance, forwards and back, which costs as much again.
        model.full_attention(width, 2 * steps);
        model.positions = 2 * steps - 1;
        model.product("self_attn.linear_pos", &[width, width]);
        model.positions = steps;
    }

    (model.scope, model.positions) = ("decoder.prediction.".to_owned(), 0);
    model.product("embed", &[decoder_width, vocabulary + 1]);
    for layer in 0..decoder_layers {
        for part in ["ih", "hh"] {
            let (name, dims) = (format!("dec_rnn.lstm.weight_{part}_l{layer}"), [decoder_width, 4 * decoder_width]);
            model.tensor(&name, Type::F16, &dims, Values::for_sums_of(decoder_width));
        }
        model.constant(&format!("dec_rnn.lstm.bias_h_l{layer}"), &[4 * decoder_width], 0.0);
    }
    model.scope = "joint.".to_owned();
    model.product_with_bias("pred", decoder_width, decoder_width);
    model.product_with_bias("enc", width, decoder_width);
    model.product_with_bias("joint_net.2", decoder_width, vocabulary + 1 + durations);
    model
}

/// The length of the vocoder's input: about seven seconds of speech.
pub const VOCODER_CODES: usize = 512;

/// The decoder of WavTokenizer, which llama.rn speaks with, from the configuration in llama.cpp's `convert_pt_to_hf.py`.
pub fn wavtokenizer() -> Blueprint {
    let (vocabulary, code_width, width, ffn_width, out_width, layers) = (4096, 512, 768, 2304, 1282, 12);
    let mut model = Blueprint::new("wavtokenizer-dec", Type::F16);
    model.settings.push(("tokenizer.ggml.model".to_owned(), "none".into()));
    model.set("attention.causal", false);
    model.set("attention.layer_norm_epsilon", 1e-6f32);
    model.set("attention.group_norm_epsilon", 1e-6f32);
    model.set_counts(&[
        ("vocab_size", vocabulary),
        ("context_length", 8192),
        ("features_length", code_width),
        ("embedding_length", out_width),
        ("feed_forward_length", ffn_width),
        ("block_count", layers),
        ("attention.head_count", 1),
        ("attention.group_norm_groups", 32),
        ("posnet.embedding_length", width),
        ("posnet.block_count", 6),
        ("convnext.embedding_length", width),
        ("convnext.block_count", layers),
    ]);
    let convolution = |model: &mut Blueprint, name: &str, kernel, inputs| {
        model.product(name, &[kernel, inputs, width]);
        model.bias(name, &[1, width]);
    };

    model.positions = VOCODER_CODES;
    model.tensor("token_embd.weight", Type::F16, &[code_width, vocabulary], Values::Random(0));
    convolution(&mut model, "conv1d", 7, code_width);
    model.norm_with_bias("token_embd_norm", &[width]);
    model.norm_with_bias("output_norm", &[width]);
    model.product_with_bias("output", width, out_width);
    for layer in [0, 1, 3, 4] {
        model.scope = format!("posnet.{layer}.");
        for half in [1, 2] {
            model.norm_with_bias(&format!("norm{half}"), &[1, width]);
            convolution(&mut model, &format!("conv{half}"), 3, width);
        }
    }
    model.scope = "posnet.".to_owned();
    for name in ["2.attn_norm", "5.attn_norm"] {
        model.norm_with_bias(name, &[1, width]);
    }
    for name in ["2.attn_q", "2.attn_k", "2.attn_v", "2.attn_output"] {
        convolution(&mut model, name, 1, width);
    }
    model.full_attention(width, VOCODER_CODES);
    for layer in 0..layers {
        model.scope = format!("convnext.{layer}.");
        convolution(&mut model, "dw", 7, 1);
        model.norm_with_bias("norm", &[width]);
        model.product_with_bias("pw1", width, ffn_width);
        model.product_with_bias("pw2", ffn_width, width);
        model.constant("gamma.weight", &[width], 0.25);
    }
    model
}
