//! Products with few tokens or few outputs, which are limited by memory: the weights are read once, in order.

use super::sweep::{DOT_ROWS, Sweep, input_batches};
use super::{Operands, runs, tokens_of_chunks};
use crate::matmul::Product;
use crate::work::Work;
use std::array::from_fn;

/// A cache line of each output, so that threads share few.
const BAND_ROWS: usize = 16;
const CHUNK_TOKENS: usize = 48;
const PREFETCH_BYTES: usize = 2048;
/// Weights that stay in the first-level cache while every token meets them.
const REUSED_BYTES: usize = 8192;

pub fn multiply(work: &Work, operands: &Operands) {
    let Product { depth, outputs, matrices, tokens, weight_type, weight_strides: [_, stride], .. } = *operands.product;
    let (isa, mean_tokens) = (work.isa, tokens.len().div_ceil(matrices.len()));
    let (bands, chunks) = (outputs.div_ceil(BAND_ROWS), mean_tokens.div_ceil(CHUNK_TOKENS));
    let row_bytes = weight_type.row_bytes(depth);
    let reused_rows = (REUSED_BYTES / row_bytes / DOT_ROWS).max(1) * DOT_ROWS;
    let rows_ahead = PREFETCH_BYTES.div_ceil(row_bytes).next_multiple_of(DOT_ROWS);

    let cost = outputs.min(BAND_ROWS) * depth * mean_tokens.min(CHUNK_TOKENS).div_ceil(4);
    work.split(matrices.len() * chunks * bands, cost, |items| {
        for (outer, bands) in runs(items, bands) {
            let (matrix, chunk) = (&matrices[outer / chunks], outer % chunks);
            let tokens = tokens_of_chunks(matrix, chunk..chunk + 1, chunks);
            let rows = bands.start * BAND_ROWS..outputs.min(bands.end * BAND_ROWS);
            let is_reused = input_batches(tokens.len()).nth(1).is_some();
            let (step, ahead) = if is_reused { (reused_rows, reused_rows) } else { (rows.len(), rows_ahead) };
            for first in rows.clone().step_by(step) {
                let weights = operands.weights(matrix).row_window(first..rows.end.min(first + step));
                for batch in input_batches(tokens.len()) {
                    let token = |n: usize| tokens.start + (batch.start + n).min(batch.end - 1);
                    let sweep = Sweep {
                        matrix: &weights,
                        count: batch.len(),
                        inputs: from_fn(|n| operands.input(token(n))),
                        outputs: from_fn(|n| operands.output(token(n)).wrapping_add(first)),
                        ahead: ahead.wrapping_mul(stride),
                    };
                    // SAFETY: the product's rows are that long, and only this item writes this part of them.
                    unsafe { sweep.dot_rows(isa) };
                }
            }
        }
    });
}
