//! Position embeddings.

use crate::core::capi::prelude::*;
use crate::core::graph::builders::{Frequencies, Rope, yarn_range};

/// # Safety
/// `sections` is NULL or holds four numbers.
unsafe fn read_sections(sections: *mut c_int) -> [c_int; GGML_MROPE_SECTIONS] {
    // SAFETY: the caller's promise.
    unsafe { sections.cast::<[c_int; GGML_MROPE_SECTIONS]>().as_ref() }.copied().unwrap_or_default()
}

/// Rotates pairs among the first `n_dims` elements of each row by its token's position in the i32 vector `b`.
///
/// `a` is [head size, heads, tokens]. `mode` is a `GGML_ROPE_TYPE_*`.
#[export]
pub fn ggml_rope(ctx: Context, a: Tensor, b: Tensor, n_dims: c_int, mode: c_int, placement: Placement) -> Tensor {
    ctx.rope(Op::Rope, a, Rope::new(b, None, n_dims, mode, Frequencies::PLAIN), placement)
}

/// `ggml_rope` with its own frequencies and YaRN scaling. `c` is NULL, or a divisor for each pair's frequency.
#[export]
pub fn ggml_rope_ext(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Option<Tensor>,
    n_dims: c_int,
    mode: c_int,
    n_ctx_orig: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
    placement: Placement,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_ctx_orig, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    ctx.rope(Op::Rope, a, Rope::new(b, c, n_dims, mode, frequencies), placement)
}

/// `ggml_rope_ext` with no divisors. Deprecated.
#[export]
pub fn ggml_rope_custom(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    n_dims: c_int,
    mode: c_int,
    n_ctx_orig: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
    placement: Placement,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_ctx_orig, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    ctx.rope(Op::Rope, a, Rope::new(b, None, n_dims, mode, frequencies), placement)
}

/// `ggml_rope_ext` with four positions for each token. The four `sections` say how many pairs follow each.
#[export]
pub fn ggml_rope_multi(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Option<Tensor>,
    n_dims: c_int,
    sections: *mut c_int,
    mode: c_int,
    n_ctx_orig: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
    placement: Placement,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_ctx_orig, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    // SAFETY: the caller gives four sections, or none.
    let sections = unsafe { read_sections(sections) };
    ctx.rope(Op::Rope, a, Rope { sections, ..Rope::new(b, c, n_dims, mode, frequencies) }, placement)
}

/// The gradient of `ggml_rope_ext`'s input, from the gradient `a` of its output.
#[export]
pub fn ggml_rope_ext_back(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Option<Tensor>,
    n_dims: c_int,
    mode: c_int,
    n_ctx_orig: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_ctx_orig, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    ctx.rope(Op::RopeBack, a, Rope::new(b, c, n_dims, mode, frequencies), Placement::New)
}

/// The gradient of `ggml_rope_multi`'s input, from the gradient `a` of its output.
#[export]
pub fn ggml_rope_multi_back(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Option<Tensor>,
    n_dims: c_int,
    sections: *mut c_int,
    mode: c_int,
    n_ctx_orig: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_ctx_orig, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    // SAFETY: the caller gives four sections, or none.
    let sections = unsafe { read_sections(sections) };
    ctx.rope(Op::RopeBack, a, Rope { sections, ..Rope::new(b, c, n_dims, mode, frequencies) }, Placement::New)
}

/// Makes a rotary embedding start `n_offs` elements into each row. Returns `a`.
#[export]
pub fn ggml_rope_set_offset(a: Tensor, n_offs: c_int) -> Tensor {
    a.set_rope_offset(n_offs);
    a
}

/// Says whether YaRN's range is widened to whole pairs, as it is by default. Returns `a`.
#[export]
pub fn ggml_rope_set_truncate(a: Tensor, truncate: bool) -> Tensor {
    a.set_rounds_yarn_range(truncate);
    a
}

/// Whether YaRN's range is widened to whole pairs.
#[export]
pub fn ggml_rope_get_truncate(a: ConstTensor) -> bool {
    a.rounds_yarn_range()
}

/// Writes to `dims` the first and last of the pairs over which YaRN blends its two frequencies.
#[export]
pub fn ggml_rope_yarn_corr_dims(
    n_dims: c_int,
    n_ctx_orig: c_int,
    freq_base: f32,
    beta_fast: f32,
    beta_slow: f32,
    #[cfg(rope_truncate)]
    #[otherwise(true)]
    truncate: bool,
    dims: *mut f32,
) {
    let range = yarn_range(n_dims, n_ctx_orig, freq_base, [beta_fast, beta_slow], truncate);
    // SAFETY: the caller gives room for two numbers.
    unsafe { dims.cast::<[f32; 2]>().write(range) }
}

/// A row of `dim` cosines and sines for each timestep.
#[export]
pub fn ggml_timestep_embedding(ctx: Context, timesteps: Tensor, dim: c_int, max_period: c_int) -> Tensor {
    ctx.timestep_embedding(timesteps, dim, max_period)
}

/// The name of `ggml_rope_ext_back` in early releases.
#[export]
pub fn ggml_rope_back(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Option<Tensor>,
    n_dims: c_int,
    mode: c_int,
    n_ctx_orig: c_int,
    freq_base: f32,
    freq_scale: f32,
    ext_factor: f32,
    attn_factor: f32,
    beta_fast: f32,
    beta_slow: f32,
) -> Tensor {
    let frequencies =
        Frequencies::new(n_ctx_orig, [freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow]);
    ctx.rope(Op::RopeBack, a, Rope::new(b, c, n_dims, mode, frequencies), Placement::New)
}
