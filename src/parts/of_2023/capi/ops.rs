//! The op builders that stayed the same through 2023.

use crate::front::capi::prelude::*;

/// `a` times the scalar `b`.
#[cfg(scale_tensor)]
#[export(instead)]
pub fn ggml_scale(ctx: Context, a: Tensor, b: Tensor, placement: Placement) -> Tensor {
    ctx.scale_by(a, b, placement)
}

/// Attention, shaped as `q`. `v` is transposed. With `masked`, the queries are the last keys and see no later ones.
#[export]
pub fn ggml_flash_attn(ctx: Context, q: Tensor, k: Tensor, v: Tensor, masked: bool) -> Tensor {
    ctx.plain_attention([q, k, v], masked)
}

/// `c0 * gelu(b0 * a + b1) + c1`.
#[export]
pub fn ggml_flash_ff(ctx: Context, a: Tensor, b0: Tensor, b1: Tensor, c0: Tensor, c1: Tensor) -> Tensor {
    ctx.feed_forward(a, [b0, b1, c0, c1])
}
