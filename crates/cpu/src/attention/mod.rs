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

const FEW_QUERIES: usize = 32;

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
    // Panels of queries pay only when there are several to share each tile of the cache, and enough for every thread.
    let queries = problem.group_queries();
    let starves_threads = queries.div_ceil(panel_width(work.isa)) * problem.group_count() < 2 * work.threads();
    if queries <= FEW_QUERIES || (starves_threads && queries <= 4 * FEW_QUERIES) {
        work.name_kernel("few queries");
        few_queries::attend(work, problem)?;
    } else {
        work.name_kernel("many queries");
        many_queries::attend(work, problem)?;
    }
    // The fast kernels multiply some masked cells by zero, which does not hide a NaN. Real caches hold none.
    if mask.is_some() && problem.wrote_nan() {
        reference::attend(work, problem, |query| problem.has_nan(query))?;
    }
    Ok(())
}
