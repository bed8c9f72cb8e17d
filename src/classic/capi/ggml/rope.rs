//! Rotary position embeddings.

use crate::classic::capi::prelude::*;
use crate::classic::graph::Rotary;
use crate::core::graph::builders::Frequencies;

/// Rotates pairs of each row by its token's position in the i32 vector `b`. `a` is [head size, heads, tokens].
///
/// In `mode` 0 neighbours pair up, in 2 the halves of `n_dims` do, and 4 is GLM's form for a context of `n_ctx`.
#[export(instead)]
pub fn ggml_rope(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    n_dims: c_int,
    mode: c_int,
    n_ctx: c_int,
    placement: Placement,
) -> Tensor {
    ctx.rotate(Op::Rope, a, b, Rotary::new(n_dims, mode, n_ctx, Frequencies::PLAIN), placement)
}

/// `ggml_rope` with its own frequencies and YaRN scaling.
#[export(instead)]
pub fn ggml_rope_custom(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    n_dims: c_int,
    mode: c_int,
    n_ctx: c_int,
    n_orig_ctx: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
    placement: Placement,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_orig_ctx, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    ctx.rotate(Op::Rope, a, b, Rotary::new(n_dims, mode, n_ctx, frequencies), placement)
}

/// `ggml_rope_inplace` with xPos's decay, which `down` inverts.
#[export]
pub fn ggml_rope_xpos_inplace(ctx: Context, a: Tensor, b: Tensor, n_dims: c_int, base: f32, down: bool) -> Tensor {
    let rotary = Rotary { xpos_base: base, xpos_down: down.into(), ..Rotary::new(n_dims, 0, 0, Frequencies::PLAIN) };
    ctx.rotate(Op::Rope, a, b, rotary, Placement::InPlace)
}

/// Takes the gradient `a` back through a rotation.
#[cfg(not(short_rope_back))]
#[export(instead)]
pub fn ggml_rope_back(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    n_dims: c_int,
    mode: c_int,
    n_ctx: c_int,
    n_orig_ctx: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
    xpos_base: f32,
    xpos_down: bool,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_orig_ctx, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    let rotary = Rotary { xpos_base, xpos_down: xpos_down.into(), ..Rotary::new(n_dims, mode, n_ctx, frequencies) };
    ctx.rotate(Op::RopeBack, a, b, rotary, Placement::New)
}

/// Takes the gradient `a` back through a rotation.
#[cfg(short_rope_back)]
#[export(instead)]
pub fn ggml_rope_back(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    n_dims: c_int,
    mode: c_int,
    n_ctx: c_int,
    freq_base: f32,
    freq_scale: f32,
    xpos_base: f32,
    xpos_down: bool,
) -> Tensor {
    let frequencies = Frequencies { base: freq_base, scale: freq_scale, ..Frequencies::PLAIN };
    let rotary = Rotary { xpos_base, xpos_down: xpos_down.into(), ..Rotary::new(n_dims, mode, n_ctx, frequencies) };
    ctx.rotate(Op::RopeBack, a, b, rotary, Placement::New)
}
