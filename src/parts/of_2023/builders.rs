//! The ops that stayed the same through 2023, and that later releases lack or describe otherwise.

use crate::core::graph::builders::{Frequencies, Placement};
use crate::core::graph::{Context, Tensor, divides, params};
use crate::front::abi::*;
use bytemuck::Zeroable;

params! {
    /// `context` is where GLM's second position starts. `xpos_base` is 0 without xPos.
    Rotary for Rope | RopeBack {
        past: i32, rotated_len: i32, mode: i32, context: i32, frequencies: Frequencies, xpos_base: f32, xpos_down: i32,
    }
    Alibi for Alibi { past: i32, heads: i32, max_bias: f32 }
    Attention for FlashAttn { is_causal: i32 }
}

use params::Rotary;

impl Rotary {
    pub fn new(rotated_len: i32, mode: i32, context: i32, frequencies: Frequencies) -> Rotary {
        Rotary { rotated_len, mode, context, frequencies, ..Zeroable::zeroed() }
    }
}

impl Context {
    pub fn alibi(self, a: Tensor, past: i32, heads: i32, max_bias: f32) -> Tensor {
        let node = self.node(Op::Alibi, [a]).needs(past >= 0, "a past that is not negative");
        node.with(params::Alibi { past, heads, max_bias }).like(a, Placement::InPlace)
    }

    pub fn scale_by(self, a: Tensor, factor: Tensor, placement: Placement) -> Tensor {
        self.node(Op::Scale, [a, factor]).needs(factor.is_scalar(), "a scalar factor").like(a, placement)
    }

    /// `v` is transposed.
    pub fn plain_attention(self, [q, k, v]: [Tensor; 3], causal: bool) -> Tensor {
        let node = self.node(Op::FlashAttn, [q, k, v]).needs(k.dim(0) == q.dim(0), "keys that fit the queries");
        node.with(params::Attention { is_causal: causal.into() }).result(Type::F32, q.shape())
    }

    pub fn feed_forward(self, a: Tensor, [up, up_bias, down, down_bias]: [Tensor; 4]) -> Tensor {
        let (width, hidden) = (a.dim(0), up.dim(1));
        let is_layer = |weights: Tensor, bias: Tensor, inputs, outputs| {
            let broadcasts = divides(weights.dim(2), a.dim(2)) && divides(weights.dim(3), a.dim(3));
            weights.shape()[..2] == [inputs, outputs] && broadcasts && bias.shape() == [outputs, 1, 1, 1]
        };
        self.node(Op::FlashFf, [a, up, up_bias, down, down_bias])
            .needs(is_layer(up, up_bias, width, hidden) && is_layer(down, down_bias, hidden, width), "layers that fit")
            .result(Type::F32, a.shape())
    }
}
