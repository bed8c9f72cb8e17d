//! Attention in one pass: `softmax(scale · Q·Kᵀ + mask) · V`, without storing the scores.

mod few_queries;
mod many_queries;
mod mask;
mod problem;
mod reference;
mod scores;
#[cfg(test)]
mod tests;

use crate::matmul::float::tile::panel_width;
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
    let problem = &Problem::new(q, k, v, mask, sinks, dst, params)?;
    if work.use_reference || k.is_empty() {
        return reference::attend(work, problem, |_| true);
    }
    // Panels of queries pay when they are mostly full, and there are enough of them to share out.
    let (width, queries) = (panel_width(work.isa), problem.group_queries());
    let panels = queries.div_ceil(width);
    let is_sparse = 4 * queries < 3 * panels * width || panels * problem.group_count() < 2 * work.threads();
    if is_sparse && panels <= 2 {
        few_queries::attend(work, problem)?;
    } else {
        many_queries::attend(work, problem)?;
    }
    // The fast kernels multiply some masked cells by zero, which does not hide a NaN. Real caches hold none.
    if mask.is_some() && problem.wrote_nan() {
        reference::attend(work, problem, |query| problem.has_nan(query))?;
    }
    Ok(())
}
