//! Products with few tokens or few outputs, which are limited by memory: the weights are read once, in order.

use super::sweep::{Ahead, STREAMS, Sweep, input_batches, step_count};
use super::{Operands, runs, tokens_of_chunks};
use crate::Isa;
use crate::matmul::Product;
use crate::work::Work;
use std::array::from_fn;

/// A cache line of each output, so that threads share few.
const LINE_ROWS: usize = 16;
const BAND_BYTES: usize = 512 << 10;
const CHUNK_TOKENS: usize = 48;
const PREFETCH_BYTES: usize = 2048;
/// Weights that stay in the first-level cache while every token meets them.
const REUSED_BYTES: usize = 8192;

/// The most tokens for which this beats packing the weights.
pub fn limit(isa: Isa, depth: usize) -> usize {
    const CACHED_INPUTS: usize = 96 << 10;
    // Each output costs a sum across lanes, which only a long row hides.
    (depth / isa.lanes() * 2 / 3).min(CACHED_INPUTS / depth).clamp(12, CHUNK_TOKENS)
}

pub fn multiply(work: &Work, operands: &Operands) {
    let Product { depth, outputs, matrices, tokens, weight_type, weight_strides: [_, stride], .. } = *operands.product;
    let (isa, mean_tokens) = (work.isa, tokens.len().div_ceil(matrices.len()));
    // A band starts with nothing prefetched, so small products are cut no finer than the threads need.
    let bands = (outputs * weight_type.row_bytes(depth)).div_ceil(BAND_BYTES);
    let bands = bands.next_multiple_of(work.threads().div_ceil(matrices.len()));
    let band_rows = outputs.div_ceil(bands).next_multiple_of(LINE_ROWS);
    let (bands, chunks) = (outputs.div_ceil(band_rows), mean_tokens.div_ceil(CHUNK_TOKENS));
    let row_bytes = weight_type.row_bytes(depth);
    let reused_steps = (REUSED_BYTES / (STREAMS * row_bytes)).max(1);

    let cost = outputs.min(band_rows) * depth.div_ceil(2) * mean_tokens.min(CHUNK_TOKENS).div_ceil(4);
    work.split(matrices.len() * chunks * bands, cost, |items| {
        for (outer, bands) in runs(items, bands) {
            let (matrix, chunk) = (&matrices[outer / chunks], outer % chunks);
            let tokens = tokens_of_chunks(matrix, chunk..chunk + 1, chunks);
            let rows = bands.start * band_rows..outputs.min(bands.end * band_rows);
            let is_reused = input_batches(isa, tokens.len()).nth(1).is_some();
            let weights = operands.weights(matrix).row_window(rows.clone());
            let steps = step_count(rows.len());
            let turn = if is_reused { reused_steps } else { steps };
            for first in (0..steps).step_by(turn) {
                let steps = first..steps.min(first + turn);
                let mut ahead = Ahead::of_step(&weights, if is_reused { steps.end } else { first });
                let lead =
                    if stride == row_bytes { PREFETCH_BYTES } else { PREFETCH_BYTES.div_ceil(row_bytes) * stride };
                ahead.start = ahead.start.wrapping_add(lead);
                for batch in input_batches(isa, tokens.len()) {
                    let token = |n: usize| tokens.start + (batch.start + n).min(batch.end - 1);
                    let sweep = Sweep {
                        matrix: &weights,
                        steps: steps.clone(),
                        count: batch.len(),
                        inputs: from_fn(|n| operands.input(token(n))),
                        outputs: from_fn(|n| operands.output(token(n)).wrapping_add(rows.start)),
                        ahead: ahead.part(&weights, steps.len(), &batch, tokens.len()),
                    };
                    // SAFETY: the product's rows are that long, and only this item writes this part of them.
                    unsafe { sweep.dot_rows(isa) };
                }
            }
        }
    });
}
