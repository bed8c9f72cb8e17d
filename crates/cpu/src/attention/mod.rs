//! Attention in one pass: `softmax(scale · Q·Kᵀ + mask) · V`, without storing the scores.

mod problem;
mod reference;

use crate::work::Work;
use crate::{Result, View};
use problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    pub scale: f32,
    /// If above 0, each head scales the mask by its ALiBi slope.
    pub max_bias: f32,
    /// If not 0, scores are squeezed into `-softcap..softcap` before the mask is added.
    pub softcap: f32,
}

/// Computes attention for these shapes, with any types and strides:
///
/// | View | Shape |
/// |---|---|
/// | `q` | key length, tokens, heads, batches |
/// | `k` | key length, cells, a divisor of heads, a divisor of batches |
/// | `v` | value length, cells, a divisor of heads, a divisor of batches |
/// | `mask` | cells, at least tokens, a divisor of heads, a divisor of batches |
/// | `sinks` | heads, in `f32` |
/// | `dst` | value length, heads, tokens, batches, in dense rows of `f32` that overlap no source |
///
/// A cell whose mask is negative infinity may hold anything, NaN included. A query that sees no cell gives zeros.
#[allow(clippy::too_many_arguments)]
pub fn flash_attention(
    work: &Work,
    q: &View,
    k: &View,
    v: &View,
    mask: Option<&View>,
    sinks: Option<&View>,
    dst: &View,
    params: Params,
) -> Result {
    if dst.is_empty() {
        return Ok(());
    }
    reference::attend(work, &Problem::new(q, k, v, mask, sinks, dst, params)?)
}
