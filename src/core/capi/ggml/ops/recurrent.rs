//! Recurrent layers and hyper-connections.

use crate::core::capi::prelude::*;
use crate::core::graph::builders::{DELTA_NET_COUNTS_SNAPSHOTS, Scan};

/// Convolves each channel of `sx` [length, channels, sequences] with its row of `c`. Channels end innermost.
#[export]
pub fn ggml_ssm_conv(ctx: Context, sx: Tensor, c: Tensor) -> Tensor {
    ctx.ssm_conv(sx, c)
}

/// Mamba's selective scan, from the states `s`. The result holds the outputs, then the new states.
#[cfg(not(ssm_scan_heads))]
#[export]
pub fn ggml_ssm_scan(ctx: Context, s: Tensor, x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor {
    ctx.ssm_scan(Scan { states: s, x, dt, a, b, c }, None, None)
}

/// Mamba's selective scan, from the states of `s` that `ids` names.
///
/// The result holds the outputs, then the new states: where there is a `k`, those after each of the last `k` tokens.
#[cfg(ssm_scan_heads)]
#[export]
pub fn ggml_ssm_scan(
    ctx: Context,
    s: Tensor,
    x: Tensor,
    dt: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    ids: Tensor,
    #[cfg(ssm_scan_snapshots)]
    #[otherwise(1)]
    k: i64,
) -> Tensor {
    ctx.ssm_scan(Scan { states: s, x, dt, a, b, c }, Some(ids), cfg!(ssm_scan_snapshots).then_some(k))
}

/// The time mixing of RWKV 6. The result holds the outputs, then the new states.
#[export]
pub fn ggml_rwkv_wkv6(ctx: Context, k: Tensor, v: Tensor, r: Tensor, tf: Tensor, td: Tensor, state: Tensor) -> Tensor {
    ctx.rwkv_wkv6([k, v, r], tf, td, state)
}

/// The time mixing of RWKV 7. The result holds the outputs, then the new states.
#[export]
pub fn ggml_rwkv_wkv7(
    ctx: Context,
    r: Tensor,
    w: Tensor,
    k: Tensor,
    v: Tensor,
    a: Tensor,
    b: Tensor,
    state: Tensor,
) -> Tensor {
    ctx.rwkv_wkv7([r, w, k, v, a, b], state)
}

/// Linear attention whose state decays by `g`. The result holds the outputs, then the new states.
#[export]
pub fn ggml_gated_linear_attn(
    ctx: Context,
    k: Tensor,
    v: Tensor,
    q: Tensor,
    g: Tensor,
    state: Tensor,
    scale: f32,
) -> Tensor {
    ctx.gated_linear_attention([k, v, q, g], state, scale)
}

/// The gated delta rule. The result holds the outputs, then the states after each of the last few tokens.
///
/// `snapshots` says how many, newest first. A release without it keeps as many as `state` has room for, oldest first.
#[export]
pub fn ggml_gated_delta_net(
    ctx: Context,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    state: Tensor,
    #[cfg(delta_net_snapshots)]
    #[otherwise(1)]
    snapshots: i64,
) -> Tensor {
    ctx.gated_delta_net([q, k, v], g, beta, state, DELTA_NET_COUNTS_SNAPSHOTS.then_some(snapshots))
}

/// The gated delta rule, after replaying the first `n_rep[s]` tokens that an earlier batch left pending in sequence `s`.
///
/// `pend_gb` has their gates and then their betas. The four are all NULL, or none is. With `keep`, the result ends with
/// the state after the replay, and otherwise with the final one.
#[export]
pub fn ggml_gated_delta_net_ext(
    ctx: Context,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    state: Tensor,
    pend_k: Option<Tensor>,
    pend_v: Option<Tensor>,
    pend_gb: Option<Tensor>,
    n_rep: Option<Tensor>,
    keep: bool,
) -> Tensor {
    let net = ctx.gated_delta_net([q, k, v], g, beta, state, Some(1));
    match [pend_k, pend_v, pend_gb, n_rep] {
        [Some(k), Some(v), Some(gates), Some(counts)] => ctx.replay_before(net, [k, v, gates, counts], keep),
        [None, None, None, None] if !keep => net,
        _ => crate::core::report::fatal!("a replay, and `keep`, need all of pend_k, pend_v, pend_gb and n_rep"),
    }
}

/// For each token, the 4 by 4 matrix that mixes its residual streams, after `n_iter` Sinkhorn steps.
#[export]
pub fn ggml_dsv4_hc_comb(ctx: Context, mixes: Tensor, scale: Tensor, base: Tensor, eps: f32, n_iter: i32) -> Tensor {
    ctx.stream_mixing(mixes, scale, base, eps, n_iter)
}

/// The weighted sum of each token's residual streams.
#[export]
pub fn ggml_dsv4_hc_pre(ctx: Context, x: Tensor, weights: Tensor) -> Tensor {
    ctx.merge_streams(x, weights, None)
}

/// The sum of each token's residual streams times `scale`, with each element weighted by the sigmoid of its `gate`.
#[export]
pub fn ggml_dsv4_hc_pre_gated(ctx: Context, x: Tensor, gate: Tensor, scale: f32) -> Tensor {
    ctx.merge_streams(x, gate, Some(scale))
}

/// The residual streams mixed by `comb` unless it is NULL, plus a layer's output `x` weighted by `post`.
#[export]
pub fn ggml_dsv4_hc_post(ctx: Context, x: Tensor, residual: Tensor, post: Tensor, comb: Option<Tensor>) -> Tensor {
    ctx.update_streams(x, residual, post, comb)
}
