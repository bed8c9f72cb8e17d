//! The ops that later releases lack, or describe otherwise.

use crate::abi::*;
use crate::graph::builders::{Frequencies, Placement, Window};
use crate::graph::{Context, Tensor, divides};
use crate::report::require;
use std::ffi::CStr;

pub fn symbol(op: Op) -> &'static CStr {
    match op {
        Op::Alibi => c"alibi(x)",
        Op::Conv1d => c"conv_1d(x)",
        Op::Conv1dStage0 => c"conv_1d_stage_0(x)",
        Op::Conv1dStage1 => c"conv_1d_stage_1(x)",
        Op::Conv2dStage0 => c"conv_2d_stage_0(x)",
        Op::Conv2dStage1 => c"conv_2d_stage_1(x)",
        Op::FlashAttn => c"flash_attn(x)",
        Op::FlashFf => c"flash_ff(x)",
        later => later.name(),
    }
}

/// The parameters of a rotary embedding.
#[derive(Clone, Copy)]
pub struct Rotary {
    pub rotated_len: i32,
    pub mode: i32,
    /// Where GLM's second position starts.
    pub context: i32,
    pub frequencies: Frequencies,
    /// 0 without xPos.
    pub xpos_base: f32,
    pub xpos_down: bool,
}

impl Rotary {
    pub fn new(rotated_len: i32, mode: i32, context: i32, frequencies: Frequencies) -> Rotary {
        Rotary { rotated_len, mode, context, frequencies, xpos_base: 0.0, xpos_down: false }
    }

    pub fn of(node: Tensor) -> Rotary {
        let (int, float) = (|index| node.param_i32(index), |index| node.param_f32(index));
        // The short list ends before the factor of attention, which is not 0 in the long one.
        let (frequencies, xpos) = match cfg!(short_rope_back) && node.op() == Op::RopeBack && int(8) == 0 {
            true => (Frequencies { base: float(4), scale: float(5), ..Frequencies::PLAIN }, 6),
            false => (Frequencies::new(int(4), std::array::from_fn(|index| float(5 + index))), 11),
        };
        let plain = Rotary::new(int(1), int(2), int(3), frequencies);
        Rotary { xpos_base: float(xpos), xpos_down: int(xpos + 1) != 0, ..plain }
    }
}

impl Context {
    /// `Rope` or `RopeBack`.
    pub fn rotate(self, op: Op, a: Tensor, positions: Tensor, rotary: Rotary, placement: Placement) -> Tensor {
        let f = rotary.frequencies;
        let node = self
            .node(op, [a, positions])
            .needs(positions.ty() == Type::I32 && positions.shape() == [a.dim(2), 1, 1, 1], "an i32 position a token")
            .ints([0, rotary.rotated_len, rotary.mode, rotary.context]);
        let node = match cfg!(short_rope_back) && op == Op::RopeBack {
            true => node.floats([f.base, f.scale]),
            false => node.ints([f.trained_context]).floats([
                f.base,
                f.scale,
                f.ext_factor,
                f.attn_factor,
                f.beta_fast,
                f.beta_slow,
            ]),
        };
        node.floats([rotary.xpos_base]).ints([rotary.xpos_down.into()]).like(a, placement)
    }

    pub fn alibi(self, a: Tensor, past: i32, heads: i32, max_bias: f32) -> Tensor {
        let node = self.node(Op::Alibi, [a]).needs(past >= 0, "a past that is not negative");
        node.ints([past, heads]).floats([max_bias]).like(a, Placement::InPlace)
    }

    /// Its gradient is in floats, whatever its own type.
    pub fn add_as(self, a: Tensor, b: Tensor, ty: Type) -> Tensor {
        let sum = self.new_tensor(ty, a.shape());
        sum.set_grad(a.grad().or(b.grad()).map(|_| self.new_tensor(Type::F32, a.shape())));
        let tiles = a.dim(0) == b.dim(0) && b.can_repeat(a);
        self.node(Op::Add, [a, b]).needs(tiles, "a second operand whose rows tile the first").onto(sum)
    }

    pub fn scale_by(self, a: Tensor, factor: Tensor, placement: Placement) -> Tensor {
        self.node(Op::Scale, [a, factor]).needs(factor.is_scalar(), "a scalar factor").like(a, placement)
    }

    /// The mask's rows repeat.
    pub fn masked_soft_max(self, a: Tensor, mask: Option<Tensor>, scale: f32, placement: Placement) -> Tensor {
        let tiles = |mask: Tensor| mask.is_matrix() && mask.dim(0) == a.dim(0) && mask.can_repeat(a);
        self.node(Op::SoftMax, [Some(a), mask])
            .needs(mask.is_none_or(tiles), "a mask whose rows tile each matrix")
            .floats((!cfg!(bare_soft_max)).then_some(scale))
            .like(a, placement)
    }

    pub fn concat_planes(self, a: Tensor, b: Tensor) -> Tensor {
        let joined = self.concat(a, b, 2);
        joined.set_param_i32(0, 0);
        joined
    }

    /// Multiplies each token of `b` by the expert that column `column` of its row of `ids` names.
    pub fn mul_mat_by_expert(self, experts: &[Option<Tensor>], ids: Tensor, column: i32, b: Tensor) -> Tensor {
        let (count, most) = (experts.len(), GGML_MAX_SRC - 2);
        require!((1..=most).contains(&count), "MUL_MAT_ID takes 1 to {most} experts, not {count}");
        let shape = experts[0].map_or([0; 4], Tensor::shape);
        let fits = shape[0] == b.dim(0) && divides(shape[2], b.dim(2)) && divides(shape[3], b.dim(3));
        let is_alike = |expert: &Option<Tensor>| expert.is_some_and(|it| it.shape() == shape && !it.is_transposed());
        self.node(Op::MulMatId, [Some(ids), Some(b)].iter().chain(experts).copied())
            .needs(ids.ty() == Type::I32 && ids.shape()[1..] == [b.dim(1), 1, 1], "a row of i32 ids for each token")
            .needs((0..ids.dim(0)).contains(&column.into()), format_args!("ids with a column {column}"))
            .needs(fits && experts.iter().all(is_alike), "experts of one shape, which fit the tokens")
            .ints([column, count as i32])
            .result(Type::F32, [shape[1], b.dim(1), b.dim(2), b.dim(3)])
    }

    /// `v` is transposed.
    pub fn plain_attention(self, [q, k, v]: [Tensor; 3], causal: bool) -> Tensor {
        let node = self.node(Op::FlashAttn, [q, k, v]).needs(k.dim(0) == q.dim(0), "keys that fit the queries");
        node.ints([causal.into()]).result(Type::F32, q.shape())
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

    /// A convolution of `N` dimensions, as a product of f16 patches.
    pub fn convolve<const N: usize>(self, kernel: Tensor, input: Tensor, window: Window<N>) -> Tensor
    where
        Window<2>: From<Window<N>>,
    {
        let (filters, batches, places) = (kernel.dim(N + 1), input.dim(N + 1), window.output(kernel, input));
        let patch_len: i64 = kernel.shape()[..=N].iter().product();
        let shape_of = |lengths: &[&[i64]]| {
            let mut lengths = lengths.iter().copied().flatten();
            std::array::from_fn(|_| lengths.next().copied().unwrap_or(1))
        };
        let shape = shape_of(&[&places, &[filters, batches]]);
        if !cfg!(staged_convolutions) {
            let patches = self.im2col(kernel, input, window.into(), N == 2, Type::F16);
            let matrix = |a: Tensor| self.reshape(a, [patch_len, a.element_count() / patch_len, 1, 1]).of_rank(2);
            let mut product = self.mul_mat(matrix(patches), matrix(kernel));
            // ggml never moves the batch outermost. Its graph is kept where that changes nothing.
            if batches > 1 && filters > 1 {
                let by_filter = self.reshape(product, [places.iter().product(), batches, filters, 1]);
                product = self.cont(self.permute(by_filter, [0, 2, 1, 3]), shape);
            }
            return self.reshape(product, shape).of_rank(N as c_int + 2);
        }
        let [unfold, multiply] = [[Op::Conv1dStage0, Op::Conv1dStage1], [Op::Conv2dStage0, Op::Conv2dStage1]][N - 1];
        let patches = self
            .node(unfold, [kernel, input])
            .needs(
                kernel.dim(N) == input.dim(N) && kernel.is_contiguous(),
                "a contiguous kernel with the input's channels",
            )
            .needs_output(&places)
            .window(window)
            .result(Type::F16, shape_of(&[&[patch_len], &places, &[batches]]));
        self.node(multiply, [kernel, patches]).result(Type::F32, shape)
    }
}
