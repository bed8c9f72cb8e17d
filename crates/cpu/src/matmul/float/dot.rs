//! Float products with few tokens or few outputs. Memory is the limit, so the weights are read once, where they lie.
//!
//! ```text
//! for each few rows, which stay in the first-level cache:
//!     for each three or four tokens:  out[token][row] = dot(row, token)       this is a Gemv
//! ```

use super::format::has_loadable_rows;
use super::gemv::{Ahead, Gemv, STREAMS, input_batches, step_count};
use super::tile::{TILE_ROWS, panel_width};
use crate::Isa;
use crate::matmul::Product;
use crate::matmul::kernel::{Cut, Kernel, Task};
use crate::work::Work;
use std::array::from_fn;

pub const KERNEL: Kernel = Kernel { rounding: None, cut, multiply, twin: None };

/// A cache line of each output, so that threads share few.
const LINE_ROWS: usize = 16;
const BAND_BYTES: usize = 512 << 10;
const CHUNK_TOKENS: usize = 48;
const PREFETCH_BYTES: usize = 2048;
/// Weights that stay in the first-level cache while every token meets them.
const REUSED_BYTES: usize = 8192;

/// Whether this beats packing the weights.
pub fn suits(isa: Isa, product: &Product) -> bool {
    const CACHED_INPUTS: usize = 96 << 10;
    let Product { depth, outputs, typical_tokens, weight_type, weight_strides: [step, _], .. } = *product;
    // Each output costs a sum across lanes, which only a long row hides.
    let most_tokens = || (depth / isa.lanes() * 2 / 3).min(CACHED_INPUTS / depth).clamp(12, CHUNK_TOKENS);
    has_loadable_rows(isa, weight_type, depth, step)
        && (typical_tokens <= most_tokens() || 2 * outputs <= panel_width(isa))
}

pub fn cut(work: &Work, product: &Product) -> Cut {
    let (Product { depth, outputs, matrices, weight_type, .. }, tokens) = (*product, product.mean_tokens());
    // A band starts with nothing prefetched, so small products are cut no finer than the threads need.
    let bands = (outputs * weight_type.row_bytes(depth)).div_ceil(BAND_BYTES);
    let bands = bands.next_multiple_of(work.threads().div_ceil(matrices.len()));
    let band_rows = outputs.div_ceil(bands).next_multiple_of(LINE_ROWS);
    let cost = outputs.min(band_rows) * depth.div_ceil(2) * tokens.min(CHUNK_TOKENS).div_ceil(4);
    Cut {
        band_rows,
        chunks: tokens.div_ceil(CHUNK_TOKENS),
        tile_tokens: TILE_ROWS,
        joins_chunks: false,
        cost,
        scratch_len: 0,
    }
}

fn multiply(task: &Task, _: &mut [f32]) {
    let Task { isa, product, input, ref rows, ref tokens, .. } = *task;
    let (weights, stride, row_bytes) =
        (task.matrix().row_window(rows.clone()), task.weights.stride, task.weights.row_bytes);
    let (is_reused, steps) = (input_batches(isa, tokens.len()).nth(1).is_some(), step_count(rows.len()));
    let turn = if is_reused { (REUSED_BYTES / (STREAMS * row_bytes)).max(1) } else { steps };
    let lead = if stride == row_bytes { PREFETCH_BYTES } else { PREFETCH_BYTES.div_ceil(row_bytes) * stride };
    for first in (0..steps).step_by(turn) {
        let steps = first..steps.min(first + turn);
        let mut ahead = Ahead::of_step(&weights, if is_reused { steps.end } else { first });
        ahead.start = ahead.start.wrapping_add(lead);
        for batch in input_batches(isa, tokens.len()) {
            let token = |n: usize| tokens.start + (batch.start + n).min(batch.end - 1);
            let gemv = Gemv {
                matrix: &weights,
                steps: steps.clone(),
                count: batch.len(),
                inputs: from_fn(|n| input.floats(product, token(n))),
                outputs: from_fn(|n| product.tokens[token(n)].output().wrapping_add(rows.start)),
                ahead: ahead.part(&weights, steps.len(), &batch, tokens.len()),
            };
            // SAFETY: the product's rows are that long, and only this task writes this part of them.
            unsafe { gemv.dot_rows(isa) };
        }
    }
}
