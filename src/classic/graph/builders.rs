//! The ops that later releases lack, or describe otherwise.

use crate::classic::abi::*;
use crate::core::graph::builders::params::{Concat, SoftMax};
use crate::core::graph::builders::{Frequencies, Placement, Window};
use crate::core::graph::{Context, Tensor, divides, params};
use crate::core::report::require;

params! {
    ShortRotary for RopeBack {
        past: i32, rotated_len: i32, mode: i32, context: i32, base: f32, scale: f32, xpos_base: f32, xpos_down: i32,
    }
    Experts for MulMatId { column: i32, count: i32 }
    Unfold1d for Conv1dStage0 { window: Window<1> }
    Unfold2d for Conv2dStage0 { window: Window<2> }
    Upscale for Upscale { factor: i32 }
}

use super::Rotary;
use params::ShortRotary;

/// Whether `RopeBack` has a [`ShortRotary`].
const SHORT_ROPE_BACK: bool = cfg!(short_rope_back);
/// Whether a softmax has no parameters.
const BARE_SOFT_MAX: bool = cfg!(bare_soft_max);
/// Whether a convolution is two ops of its own, and not a product of patches.
pub const STAGED_CONVOLUTIONS: bool = cfg!(staged_convolutions);

pub fn soft_max_scale(node: Tensor) -> f32 {
    if BARE_SOFT_MAX { 1.0 } else { node.params::<SoftMax>().scale }
}

impl Rotary {
    pub fn of(node: Tensor) -> Rotary {
        let long: Rotary = node.params();
        // The short list ends before the factor of attention, which is not 0 in the long one.
        if !SHORT_ROPE_BACK || node.op() != Op::RopeBack || long.frequencies.attn_factor.to_bits() != 0 {
            return long;
        }
        let ShortRotary { base, scale, xpos_base, xpos_down, .. } = node.params();
        Rotary { frequencies: Frequencies { base, scale, ..Frequencies::PLAIN }, xpos_base, xpos_down, ..long }
    }
}

impl Context {
    /// `Rope` or `RopeBack`.
    pub fn rotate(self, op: Op, a: Tensor, positions: Tensor, rotary: Rotary, placement: Placement) -> Tensor {
        let fits = positions.ty() == Type::I32 && positions.shape() == [a.dim(2), 1, 1, 1];
        let node = self.node(op, [a, positions]).needs(fits, "an i32 position a token");
        let Rotary {
            past,
            rotated_len,
            mode,
            context,
            frequencies: Frequencies { base, scale, .. },
            xpos_base,
            xpos_down,
        } = rotary;
        let short = ShortRotary { past, rotated_len, mode, context, base, scale, xpos_base, xpos_down };
        if SHORT_ROPE_BACK && op == Op::RopeBack { node.with(short) } else { node.with(rotary) }.like(a, placement)
    }

    /// Its gradient is in floats, whatever its own type.
    pub fn add_as(self, a: Tensor, b: Tensor, ty: Type) -> Tensor {
        let sum = self.new_tensor(ty, a.shape());
        sum.set_grad(a.grad().or(b.grad()).map(|_| self.new_tensor(Type::F32, a.shape())));
        let tiles = a.dim(0) == b.dim(0) && b.can_repeat(a);
        self.node(Op::Add, [a, b]).needs(tiles, "a second operand whose rows tile the first").onto(sum)
    }

    /// The mask's rows repeat.
    pub fn masked_soft_max(self, a: Tensor, mask: Option<Tensor>, scale: f32, placement: Placement) -> Tensor {
        let tiles = |mask: Tensor| mask.is_matrix() && mask.dim(0) == a.dim(0) && mask.can_repeat(a);
        self.node(Op::SoftMax, [Some(a), mask])
            .needs(mask.is_none_or(tiles), "a mask whose rows tile each matrix")
            .with(SoftMax { scale: if BARE_SOFT_MAX { 0.0 } else { scale }, max_bias: 0.0 })
            .like(a, placement)
    }

    pub fn concat_planes(self, a: Tensor, b: Tensor) -> Tensor {
        let joined = self.concat(a, b, 2);
        joined.update_params(|params: &mut Concat| params.dim = 0);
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
            .with(params::Experts { column, count: count as i32 })
            .result(Type::F32, [shape[1], b.dim(1), b.dim(2), b.dim(3)])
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
        if !STAGED_CONVOLUTIONS {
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
        let fits = kernel.dim(N) == input.dim(N) && kernel.is_contiguous();
        let node = self.node(unfold, [kernel, input]).needs(fits, "a contiguous kernel with the input's channels");
        let node = match N {
            1 => node.with(params::Unfold1d { window: bytemuck::cast(window) }),
            _ => node.with(params::Unfold2d { window: window.into() }),
        };
        let patches = node.needs_output(&places).result(Type::F16, shape_of(&[&[patch_len], &places, &[batches]]));
        self.node(multiply, [kernel, patches]).result(Type::F32, shape)
    }
}
