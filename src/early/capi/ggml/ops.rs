//! The op builders. In convolutions `a` is the kernel and `b` the input.

use crate::early::capi::prelude::*;
use crate::early::graph::{NORM_EPS, RMS_NORM_EPS};

/// `a` repeated to the shape of `b`. Gives `a` itself if it has that shape, and no gradient.
#[export(instead)]
pub fn ggml_repeat(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.tile_as(Op::Repeat, a, b)
}

/// Adds up the tiles of `a` that have the shape of `b`. Gives `a` itself if it has that shape, and no gradient.
#[export(instead)]
pub fn ggml_repeat_back(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.tile_as(Op::RepeatBack, a, b)
}

/// A matrix shaped as `c`, with each row of `a` added to the row that `b` names.
#[export(instead)]
pub fn ggml_get_rows_back(ctx: Context, a: Tensor, b: Tensor, c: Tensor) -> Tensor {
    let result = ctx.get_rows_back(a, b, c);
    result.set_source(2, Some(c));
    result
}

/// Gives each row a mean of 0 and a variance of 1, with an epsilon of 1e-5.
#[export(instead)]
pub fn ggml_norm(ctx: Context, a: Tensor, placement: Placement) -> Tensor {
    ctx.normalize(Op::Norm, a, NORM_EPS, placement)
}

/// Gives each row a root mean square of 1, with an epsilon of 1e-6.
#[export(instead)]
pub fn ggml_rms_norm(ctx: Context, a: Tensor, placement: Placement) -> Tensor {
    ctx.normalize(Op::RmsNorm, a, RMS_NORM_EPS, placement)
}

/// The gradient of `ggml_rms_norm`'s input `a`, from the gradient `b` of its output.
#[export(instead)]
pub fn ggml_rms_norm_back(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.rms_norm_back(b, a, RMS_NORM_EPS)
}

/// Rotates pairs of each row by its token's position. `a` is [head size, heads, tokens], and follows `n_past` tokens.
///
/// In `mode` 0 neighbours pair up, in 2 the halves of `n_dims` do, and 4 is GLM's form for a context of `n_ctx`.
/// Add 1 if `a` starts with the past tokens, which then stay as they are.
#[export(instead)]
pub fn ggml_rope(
    ctx: Context,
    a: Tensor,
    n_past: c_int,
    n_dims: c_int,
    mode: c_int,
    n_ctx: c_int,
    placement: Placement,
) -> Tensor {
    ctx.rotate_after(Op::Rope, a, n_past, [n_dims, mode, n_ctx], placement)
}

/// Takes the gradient `a` back through a rotation that is not GLM's.
#[export(instead)]
pub fn ggml_rope_back(ctx: Context, a: Tensor, n_past: c_int, n_dims: c_int, mode: c_int) -> Tensor {
    ctx.rotate_after(Op::RopeBack, a, n_past, [n_dims, mode, 0], Placement::New)
}

/// Takes from each score its head's slope times its distance from the last column, writing over `a`.
#[export]
pub fn ggml_alibi(ctx: Context, a: Tensor, n_past: c_int, n_head: c_int, bias_max: f32) -> Tensor {
    ctx.alibi(a, n_past, n_head, bias_max)
}

/// Convolves one signal, padded by half the kernel.
#[export]
pub fn ggml_conv_1d_s1_ph(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.convolve_signal(Op::Conv1dS1Ph, a, b)
}

/// `ggml_conv_1d_s1_ph` with a stride of 2.
#[export]
pub fn ggml_conv_1d_s2_ph(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.convolve_signal(Op::Conv1dS2Ph, a, b)
}

/// Convolves one image, with the kernel's size as its stride and no padding.
#[export(instead)]
pub fn ggml_conv_2d_sk_p0(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.convolve_tiles(a, b)
}

/// The gradients of `q`, `k` and `v`, one after another, from the gradient `d` of `ggml_flash_attn`.
#[export(instead)]
pub fn ggml_flash_attn_back(ctx: Context, q: Tensor, k: Tensor, v: Tensor, d: Tensor, masked: bool) -> Tensor {
    ctx.packed_attention_back([q, k, v], d, masked)
}

/// The sum over rows of the cross entropy between the softmax of `a` and the probabilities `b`.
#[export(instead)]
pub fn ggml_cross_entropy_loss(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.cross_entropy_loss(a, b)
}
