//! A diffusion model with random weights, in the smallest shape that stable-diffusion.cpp knows: SDXS, which is CLIP, a
//! U-Net of three levels, and a tiny decoder.

use super::tensor::{Tensor, encode, write_gguf};
use anyhow::Result;
use rggml_gguf::Header;
use rggml_quant::Type;
use std::path::{Path, PathBuf};

const TEXT_WIDTH: usize = 768;
const TIME_WIDTH: usize = 1280;
const LATENTS: usize = 4;

pub fn random() -> Result<PathBuf> {
    super::cached("random-sdxs", &crate::cache::key(include_str!("mod.rs")), write)
}

fn write(path: &Path) -> Result<()> {
    let mut model = Model::default();
    model.text_encoder("cond_stage_model.transformer.text_model");
    model.unet("model.diffusion_model");
    model.decoder("tae.decoder.layers");
    write_gguf(path, Header::with_longest_name(127), &model.0)
}

#[derive(Default)]
struct Model(Vec<Tensor>);

impl Model {
    /// Values that are spread evenly within `spread` of `middle`. A large tensor repeats a prime number of them.
    fn add(&mut self, name: String, dims: &[usize], middle: f32, spread: f32) {
        let (mut random, count) = (fastrand::Rng::with_seed(self.0.len() as u64), dims.iter().product::<usize>());
        let sample = Vec::from_iter((0..count.min(65_537)).map(|_| middle + spread * (2.0 * random.f32() - 1.0)));
        let ty = if dims.len() == 1 { Type::F32 } else { Type::F16 };
        let mut data = encode(ty, &sample, sample.len()).repeat(count.div_ceil(sample.len()));
        data.truncate(count * ty.block_bytes());
        self.0.push(Tensor { name, ty, dims: dims.into(), data });
    }

    /// Weights that keep the size of what passes through them. The last dimension is the outputs.
    fn weights(&mut self, name: &str, dims: &[usize]) {
        let inputs: usize = dims[..dims.len() - 1].iter().product();
        self.add(format!("{name}.weight"), dims, 0.0, (3.0 / inputs as f32).sqrt());
    }

    fn biased(&mut self, name: &str, dims: &[usize]) {
        self.weights(name, dims);
        self.add(format!("{name}.bias"), &dims[dims.len() - 1..], 0.0, 0.05);
    }

    fn norm(&mut self, name: &str, width: usize) {
        self.add(format!("{name}.weight"), &[width], 1.0, 0.1);
        self.add(format!("{name}.bias"), &[width], 0.0, 0.05);
    }

    fn text_encoder(&mut self, at: &str) {
        self.weights(&format!("{at}.embeddings.token_embedding"), &[TEXT_WIDTH, 49_408]);
        self.weights(&format!("{at}.embeddings.position_embedding"), &[TEXT_WIDTH, 77]);
        for layer in (0..12).map(|layer| format!("{at}.encoder.layers.{layer}")) {
            for part in ["q", "k", "v", "out"] {
                self.biased(&format!("{layer}.self_attn.{part}_proj"), &[TEXT_WIDTH, TEXT_WIDTH]);
            }
            self.norm(&format!("{layer}.layer_norm1"), TEXT_WIDTH);
            self.norm(&format!("{layer}.layer_norm2"), TEXT_WIDTH);
            self.biased(&format!("{layer}.mlp.fc1"), &[TEXT_WIDTH, 4 * TEXT_WIDTH]);
            self.biased(&format!("{layer}.mlp.fc2"), &[4 * TEXT_WIDTH, TEXT_WIDTH]);
        }
        self.norm(&format!("{at}.final_layer_norm"), TEXT_WIDTH);
    }

    /// The blocks keep the numbers that they have in the full model, so some are left out.
    fn unet(&mut self, at: &str) {
        let down = [(1, 320, 320), (4, 320, 640), (7, 640, 1280)];
        let up = [(0, 2560, 1280), (1, 1920, 1280), (3, 1920, 640), (4, 960, 640), (6, 960, 320), (7, 640, 320)];
        for (side, blocks) in [("input", &down[..]), ("output", &up)] {
            for &(number, inputs, width) in blocks {
                self.residual(&format!("{at}.{side}_blocks.{number}.0"), inputs, width);
                if width > 320 {
                    self.transformer(&format!("{at}.{side}_blocks.{number}.1"), width);
                }
            }
        }
        let layers: [(&str, &[usize]); 8] = [
            ("time_embed.0", &[320, TIME_WIDTH]),
            ("time_embed.2", &[TIME_WIDTH, TIME_WIDTH]),
            ("input_blocks.0.0", &[3, 3, LATENTS, 320]),
            ("input_blocks.3.0.op", &[3, 3, 320, 320]),
            ("input_blocks.6.0.op", &[3, 3, 640, 640]),
            ("output_blocks.2.1.conv", &[3, 3, 1280, 1280]),
            ("output_blocks.5.2.conv", &[3, 3, 640, 640]),
            ("out.2", &[3, 3, 320, LATENTS]),
        ];
        layers.into_iter().for_each(|(name, dims)| self.biased(&format!("{at}.{name}"), dims));
        self.norm(&format!("{at}.out.0"), 320);
    }

    fn residual(&mut self, at: &str, inputs: usize, width: usize) {
        self.norm(&format!("{at}.in_layers.0"), inputs);
        self.biased(&format!("{at}.in_layers.2"), &[3, 3, inputs, width]);
        self.biased(&format!("{at}.emb_layers.1"), &[TIME_WIDTH, width]);
        self.norm(&format!("{at}.out_layers.0"), width);
        self.biased(&format!("{at}.out_layers.3"), &[3, 3, width, width]);
        if inputs != width {
            self.biased(&format!("{at}.skip_connection"), &[1, 1, inputs, width]);
        }
    }

    fn transformer(&mut self, at: &str, width: usize) {
        self.norm(&format!("{at}.norm"), width);
        self.biased(&format!("{at}.proj_in"), &[1, 1, width, width]);
        self.biased(&format!("{at}.proj_out"), &[1, 1, width, width]);
        let at = format!("{at}.transformer_blocks.0");
        for (attention, context) in [("attn1", width), ("attn2", TEXT_WIDTH)] {
            for (part, inputs) in [("q", width), ("k", context), ("v", context)] {
                self.weights(&format!("{at}.{attention}.to_{part}"), &[inputs, width]);
            }
            self.biased(&format!("{at}.{attention}.to_out.0"), &[width, width]);
        }
        (1..=3).for_each(|number| self.norm(&format!("{at}.norm{number}"), width));
        self.biased(&format!("{at}.ff.net.0.proj"), &[width, 8 * width]);
        self.biased(&format!("{at}.ff.net.2"), &[4 * width, width]);
    }

    fn decoder(&mut self, at: &str) {
        const SQUARE: [usize; 4] = [3, 3, 64, 64];
        self.biased(&format!("{at}.0"), &[3, 3, LATENTS, 64]);
        for block in [2, 3, 4, 7, 8, 9, 12, 13, 14, 17] {
            [0, 2, 4].into_iter().for_each(|layer| self.biased(&format!("{at}.{block}.conv.{layer}"), &SQUARE));
        }
        [6, 11, 16].into_iter().for_each(|layer| self.weights(&format!("{at}.{layer}"), &SQUARE));
        // Pixels lie between 0 and 1, and those outside would all look alike.
        self.add(format!("{at}.18.weight"), &[3, 3, 64, 3], 0.0, 0.01);
        self.add(format!("{at}.18.bias"), &[3], 0.5, 0.0);
    }
}
