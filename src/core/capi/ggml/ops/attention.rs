//! Softmax and attention.

use crate::core::capi::prelude::*;

/// The softmax of each row.
#[export]
pub fn ggml_soft_max(ctx: Context, a: Tensor, placement: Placement) -> Tensor {
    ctx.soft_max(a, None, 1.0, 0.0, placement)
}

/// The softmax of each row of `a * scale + mask`. A positive `max_bias` weighs the mask by ALiBi's slopes.
#[export]
pub fn ggml_soft_max_ext(
    ctx: Context,
    a: Tensor,
    mask: Option<Tensor>,
    scale: f32,
    max_bias: f32,
    placement: Placement,
) -> Tensor {
    ctx.soft_max(a, mask, scale, max_bias, placement)
}

/// Gives a softmax one more logit for each head, which takes weight and has no output. NULL removes them.
#[export]
pub fn ggml_soft_max_add_sinks(a: Tensor, sinks: Option<Tensor>) {
    a.set_soft_max_sinks(sinks);
}

/// The gradient of a softmax's input, from its output `b` and that output's gradient `a`.
#[export]
pub fn ggml_soft_max_ext_back(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    scale: f32,
    max_bias: f32,
    placement: Placement,
) -> Tensor {
    ctx.soft_max_back(a, b, scale, max_bias, placement)
}

/// Attention in one op. The f16 mask may be NULL, and `max_bias` and `logit_softcap` are off at 0.
///
/// `q` is [dk, tokens, heads], `k` [dk, keys, kv heads] and `v` [dv, keys, kv heads]. Gives [dv, heads, tokens].
#[export]
pub fn ggml_flash_attn_ext(
    ctx: Context,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Option<Tensor>,
    scale: f32,
    max_bias: f32,
    logit_softcap: f32,
) -> Tensor {
    ctx.flash_attention([q, k, v], mask, None, scale, max_bias, logit_softcap)
}

/// `ggml_flash_attn_ext` on one cache for all batches, in which cell `i` of batch `b` is row `kv_rows[i, b]`.
///
/// A negative row is padding, which the mask must hide.
#[export]
pub fn ggml_flash_attn_ext_rows(
    ctx: Context,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Option<Tensor>,
    kv_rows: Option<Tensor>,
    scale: f32,
    max_bias: f32,
    logit_softcap: f32,
) -> Tensor {
    ctx.flash_attention([q, k, v], mask, kv_rows, scale, max_bias, logit_softcap)
}

/// Adds `table[indices[cell, token], head, token]` to attention's mask. Two NULLs remove the bias.
///
/// The tokens of all batches are counted together.
#[export]
pub fn ggml_flash_attn_ext_add_indexed_bias(a: Tensor, table: Option<Tensor>, indices: Option<Tensor>) {
    a.set_indexed_bias(table, indices);
}

/// Whether `a` is the result of attention that has such a bias.
#[export]
pub fn ggml_flash_attn_ext_has_indexed_bias(a: ConstTensor) -> bool {
    a.has_indexed_bias()
}

/// Sets the precision that attention accumulates in.
#[export]
pub fn ggml_flash_attn_ext_set_prec(a: Tensor, prec: Precision) {
    a.set_attention_precision(prec);
}

/// The precision that attention accumulates in.
#[export]
pub fn ggml_flash_attn_ext_get_prec(a: ConstTensor) -> ggml_prec {
    a.attention_precision()
}

/// Gives attention one more logit for each head, which takes weight and has no value. NULL removes them.
#[export]
pub fn ggml_flash_attn_ext_add_sinks(a: Tensor, sinks: Option<Tensor>) {
    a.set_attention_sinks(sinks);
}

/// The gradients of `q`, `k` and the transposed `v` in one vector, from the gradient `d` of attention's output.
#[export]
pub fn ggml_flash_attn_back(ctx: Context, q: Tensor, k: Tensor, v: Tensor, d: Tensor, masked: bool) -> Tensor {
    ctx.flash_attention_back([q, k, v], d, masked)
}

/// Scores each key for each token: the weighted sum over heads of `relu(q . k)`, plus the mask.
#[export]
pub fn ggml_lightning_indexer(ctx: Context, q: Tensor, k: Tensor, weights: Tensor, mask: Tensor) -> Tensor {
    ctx.lightning_indexer(q, k, weights, mask)
}

/// The gradient of `ggml_soft_max`'s input, from its output `b` and that output's gradient `a`.
#[export]
pub fn ggml_soft_max_back(ctx: Context, a: Tensor, b: Tensor, placement: Placement) -> Tensor {
    ctx.soft_max_back(a, b, 1.0, 0.0, placement)
}

/// Promises backends that no row of an attention's mask has more than `n_kv_max` finite cells. 0 promises nothing.
#[export]
pub fn ggml_flash_attn_ext_set_n_kv_max(a: Tensor, n_kv_max: i32) {
    a.set_most_visible_keys(n_kv_max);
}

/// A row of `mask` for each row of `top_k`, with -inf in all but the picked cells and those in `extra`.
///
/// With `score`, a pick counts only if its score is above -inf. With `blocks`, a pick stands for that row of cells.
/// Picks and cells that are out of range are skipped.
#[export]
pub fn ggml_top_k_mask(
    ctx: Context,
    mask: Tensor,
    top_k: Tensor,
    score: Option<Tensor>,
    blocks: Option<Tensor>,
    extra: Option<Tensor>,
) -> Tensor {
    ctx.top_k_mask(mask, top_k, [score, blocks, extra])
}
