//! Pooling, resizing and windows.

use crate::core::capi::prelude::*;
use crate::core::graph::builders::PoolWindow;

/// The maximum or mean of each window of `k0` elements along a row, with stride `s0` and padding `p0`.
#[export]
pub fn ggml_pool_1d(ctx: Context, a: Tensor, op: PoolOp, k0: c_int, s0: c_int, p0: c_int) -> Tensor {
    ctx.pool(a, PoolWindow { op, size: [k0], stride: [s0], padding: [p0 as f32] })
}

/// The maximum or mean of each window of `k0` by `k1` elements, with strides `s` and padding `p`.
#[export]
pub fn ggml_pool_2d(
    ctx: Context,
    a: Tensor,
    op: PoolOp,
    k0: c_int,
    k1: c_int,
    s0: c_int,
    s1: c_int,
    p0: f32,
    p1: f32,
) -> Tensor {
    ctx.pool(a, PoolWindow { op, size: [k0, k1], stride: [s0, s1], padding: [p0, p1] })
}

/// The gradient of `ggml_pool_2d`'s input `af`, from the gradient `a` of its output.
#[export]
pub fn ggml_pool_2d_back(
    ctx: Context,
    a: Tensor,
    af: Tensor,
    op: PoolOp,
    k0: c_int,
    k1: c_int,
    s0: c_int,
    s1: c_int,
    p0: f32,
    p1: f32,
) -> Tensor {
    ctx.pool_2d_back(a, af, PoolWindow { op, size: [k0, k1], stride: [s0, s1], padding: [p0, p1] }.params())
}

/// Multiplies the width and height by `scale_factor`.
#[export]
pub fn ggml_upscale(
    ctx: Context,
    a: Tensor,
    scale_factor: c_int,
    #[cfg(scale_modes)]
    #[otherwise(ggml_scale_mode(0))]
    mode: ggml_scale_mode,
) -> Tensor {
    ctx.upscale(a, scale_factor.into(), mode.0)
}

/// Resizes to the given shape. Deprecated: use `ggml_interpolate`.
#[export]
pub fn ggml_upscale_ext(
    ctx: Context,
    a: Tensor,
    ne0: c_int,
    ne1: c_int,
    ne2: c_int,
    ne3: c_int,
    #[cfg(scale_modes)]
    #[otherwise(ggml_scale_mode(0))]
    mode: ggml_scale_mode,
) -> Tensor {
    ctx.interpolate(a, [ne0, ne1, ne2, ne3].map(i64::from), mode.0)
}

/// Resizes to the given shape. `mode` is a `ggml_scale_mode` plus any `ggml_scale_flag`.
#[export]
pub fn ggml_interpolate(ctx: Context, a: Tensor, ne0: i64, ne1: i64, ne2: i64, ne3: i64, mode: u32) -> Tensor {
    ctx.interpolate(a, [ne0, ne1, ne2, ne3], mode as i32)
}

/// Cuts [channels, width, height] into square windows of side `w`, padding the last ones with zeros.
#[export]
pub fn ggml_win_part(ctx: Context, a: Tensor, w: c_int) -> Tensor {
    ctx.split_windows(a, w)
}

/// Joins the windows of `ggml_win_part` into an image of `w0` by `h0`.
#[export]
pub fn ggml_win_unpart(ctx: Context, a: Tensor, w0: c_int, h0: c_int, w: c_int) -> Tensor {
    ctx.join_windows(a, w0, h0, w)
}

/// The row of `a` for the distance between each query and key position.
#[export]
pub fn ggml_get_rel_pos(ctx: Context, a: Tensor, qh: c_int, kh: c_int) -> Tensor {
    ctx.get_rel_pos(a, qh.into(), kh.into())
}

/// Adds to attention scores the biases for each key's column, `pw`, and row, `ph`.
#[export]
pub fn ggml_add_rel_pos(ctx: Context, a: Tensor, pw: Tensor, ph: Tensor, placement: Placement) -> Tensor {
    ctx.add_rel_pos(a, pw, ph, placement)
}
