//! The ops that later releases describe otherwise.

use super::Rotary;
use crate::core::graph::builders::{Frequencies, Placement, params};
use crate::core::graph::{Context, Tensor, divides};
use crate::early::abi::*;

impl Rotary {
    pub fn of(node: Tensor) -> Rotary {
        const GLM: i32 = 4;
        let held: Rotary = node.params();
        // `ggml_rope_back` takes no context, and knows nothing of GLM's form.
        let mode = if node.op() == Op::RopeBack && held.context == 0 { held.mode & !GLM } else { held.mode };
        Rotary { mode, frequencies: Frequencies::PLAIN, ..held }
    }
}

impl Context {
    /// `Rope` or `RopeBack`, for the tokens that follow `past` others.
    pub fn rotate_after(self, op: Op, a: Tensor, past: i32, [len, mode, context]: [i32; 3], at: Placement) -> Tensor {
        let node = self.node(op, [a]).needs(past >= 0, "a past that is not negative");
        node.with(Rotary { past, ..Rotary::new(len, mode, context, Frequencies::PLAIN) }).like(a, at)
    }

    /// `Repeat` or `RepeatBack` to the shape of `model`. Gives `a` itself if that has the shape, and no gradient.
    pub fn tile_as(self, op: Op, a: Tensor, model: Tensor) -> Tensor {
        if a.same_shape(model) && a.grad().is_none() {
            return a;
        }
        let result = if op == Op::Repeat { self.repeat(a, model.shape()) } else { self.repeat_back(a, model) };
        result.set_source(1, Some(model));
        result.of_rank(model.stated_rank())
    }

    /// `Conv1dS1Ph` or `Conv1dS2Ph`.
    pub fn convolve_signal(self, op: Op, kernel: Tensor, input: Tensor) -> Tensor {
        let stride = if op == Op::Conv1dS1Ph { 1 } else { 2 };
        self.node(op, [kernel, input])
            .needs(input.is_matrix() && kernel.dim(1) == input.dim(1), "one signal with the kernel's channels")
            .needs(kernel.dim(3) == 1, "a kernel of three dimensions")
            .result(Type::F32, [input.dim(0) / stride, kernel.dim(2), 1, 1])
    }

    pub fn convolve_tiles(self, kernel: Tensor, input: Tensor) -> Tensor {
        let tiles = |dim| kernel.dim(dim) > 0 && divides(kernel.dim(dim), input.dim(dim));
        self.node(Op::Conv2dSkP0, [kernel, input])
            .needs(input.shape()[2..] == [kernel.dim(2), 1], "one image with the kernel's channels")
            .needs(tiles(0) && tiles(1), "a kernel that tiles the image")
            .result(Type::F32, [input.dim(0) / kernel.dim(0), input.dim(1) / kernel.dim(1), kernel.dim(3), 1])
    }

    /// As `flash_attention_back`, with no gaps between the three gradients.
    pub fn packed_attention_back(self, [q, k, v]: [Tensor; 3], grad: Tensor, causal: bool) -> Tensor {
        let ([len, tokens, heads, batches], keys) = (q.shape(), k.dim(1));
        let fits = k.shape() == [len, keys, heads, batches] && v.shape() == [keys, len, heads, batches];
        self.node(Op::FlashAttnBack, [q, k, v, grad])
            .needs(fits && grad.same_shape(q), "keys, transposed values and a gradient that fit the queries")
            .with(params::AttentionBack { is_causal: causal.into() })
            .result(Type::F32, [len, tokens + 2 * keys, heads, batches])
    }
}
