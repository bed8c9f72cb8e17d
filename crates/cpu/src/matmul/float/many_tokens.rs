//! Products with many tokens, which are limited by arithmetic.
//!
//! A thread packs a block of the weights into panels that stay in its second-level cache. Each tile's worth of tokens
//! then stays in the first level while it meets every panel.

use super::convert::{staging_len, transpose};
use super::tile::{MAX_PANEL_WIDTH, TILE_ROWS, Tile, panel_width};
use super::{Operands, runs, tokens_of_chunks};
use crate::matmul::Product;
use crate::simd::{MAX_LANES, prefetch};
use crate::work::Work;
use crate::{Isa, Result, View};
use std::array::from_fn;
use std::ops::Range;

const BLOCK_DEPTH: usize = 640;
const BLOCK_FLOATS: usize = 48 << 10;
/// The fewest tokens that are worth packing a block for a second time.
const CHUNK_TOKENS: usize = 48;
/// Enough that threads of different speeds end together.
const ITEMS_PER_THREAD: usize = 6;

pub fn multiply(work: &Work, operands: &Operands) -> Result {
    let Product { depth, outputs, matrices, tokens, weight_type, .. } = *operands.product;
    let (isa, width) = (work.isa, panel_width(work.isa));
    let mean_tokens = tokens.len().div_ceil(matrices.len());
    let chunks = (mean_tokens / CHUNK_TOKENS).max(1);

    let block_depth = depth.div_ceil(depth.div_ceil(BLOCK_DEPTH));
    let block_depth = block_depth.next_multiple_of(weight_type.block_len().max(MAX_LANES));
    let panels = outputs.div_ceil(width);
    let wanted_blocks = (ITEMS_PER_THREAD * work.threads()).div_ceil(matrices.len() * chunks);
    let blocks = panels.div_ceil((BLOCK_FLOATS / (block_depth * width)).max(1)).max(wanted_blocks).min(panels);
    let block_rows = panels.div_ceil(blocks) * width;
    let blocks = outputs.div_ceil(block_rows);

    let cost = (block_rows * depth).saturating_mul(mean_tokens / chunks / 8 + 1);
    let scratch_len = block_rows * block_depth + staging_len(block_depth);
    work.split_with(matrices.len() * blocks * chunks, cost, scratch_len, |items, scratch: &mut [f32]| {
        let (packed, staging) = scratch.split_at_mut(block_rows * block_depth);
        for (outer, chunk_run) in runs(items, chunks) {
            let (matrix, first_row) = (&matrices[outer / blocks], outer % blocks * block_rows);
            let tokens = tokens_of_chunks(matrix, chunk_run, chunks);
            if tokens.is_empty() {
                continue;
            }
            let rows = first_row..outputs.min(first_row + block_rows);
            for first_column in (0..depth).step_by(block_depth) {
                let columns = first_column..depth.min(first_column + block_depth);
                let weights = operands.weights(matrix).row_window(rows.clone()).column_window(columns.clone());
                pack(isa, &weights, packed, block_depth, staging);
                Block { isa, packed, block_depth, rows: rows.clone(), columns }.multiply(operands, tokens.clone());
            }
        }
    })
}

fn pack(isa: Isa, weights: &View, packed: &mut [f32], block_depth: usize, staging: &mut [f32]) {
    let (rows, width) = (weights.shape()[1], panel_width(isa));
    for (first, panel) in (0..rows).step_by(width).zip(packed.chunks_exact_mut(width * block_depth)) {
        transpose(isa, &weights.row_window(first..rows.min(first + width)), panel, width, staging);
    }
}

/// These rows and columns of a weight matrix, in panels that each have room for `block_depth` columns.
struct Block<'a> {
    isa: Isa,
    packed: &'a [f32],
    block_depth: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Block<'_> {
    fn multiply(&self, operands: &Operands, tokens: Range<usize>) {
        const LINE_FLOATS: usize = 16;
        let (width, depth) = (panel_width(self.isa), self.columns.len());
        let input = |token: usize| operands.input(token.min(tokens.end - 1)).wrapping_add(self.columns.start);
        let lines_per_panel = depth.div_ceil(LINE_FLOATS).div_ceil(self.rows.len().div_ceil(width));
        for first in tokens.clone().step_by(TILE_ROWS) {
            let next_inputs: [_; TILE_ROWS] = from_fn(|row| input(first + TILE_ROWS + row));
            let mut tile = Tile {
                panel: self.packed.as_ptr(),
                depth,
                rows: TILE_ROWS.min(tokens.end - first),
                inputs: from_fn(|row| input(first + row)),
                step: 1,
                outputs: from_fn(|row| {
                    operands.output((first + row).min(tokens.end - 1)).wrapping_add(self.rows.start)
                }),
                accumulate: self.columns.start > 0,
            };
            let (mut rows_left, mut line) = (self.rows.len(), 0);
            while rows_left > 0 {
                for _ in 0..lines_per_panel {
                    next_inputs.iter().for_each(|next| prefetch(next.wrapping_add(line * LINE_FLOATS).cast()));
                    line += 1;
                }
                // SAFETY: the product's rows are that long, and only this item writes this part of them.
                unsafe {
                    if rows_left < width {
                        multiply_edge(self.isa, &tile, rows_left);
                        break;
                    }
                    tile.multiply(self.isa);
                }
                tile.panel = tile.panel.wrapping_add(width * self.block_depth);
                tile.outputs = tile.outputs.map(|output| output.wrapping_add(width));
                rows_left -= width;
            }
        }
    }
}

/// As [`Tile::multiply`], for outputs that have room for only `len` lanes.
unsafe fn multiply_edge(isa: Isa, tile: &Tile, len: usize) {
    let mut whole = [[0.0; MAX_PANEL_WIDTH]; TILE_ROWS];
    let outputs = whole.each_mut().map(|row| row.as_mut_ptr());
    // SAFETY: the caller's promise.
    unsafe {
        Tile { outputs, accumulate: false, ..*tile }.multiply(isa);
        for (output, sums) in tile.outputs[..tile.rows].iter().zip(&whole) {
            for (lane, sum) in sums[..len].iter().enumerate() {
                let earlier = if tile.accumulate { output.add(lane).read_unaligned() } else { 0.0 };
                output.add(lane).write_unaligned(earlier + sum);
            }
        }
    }
}
