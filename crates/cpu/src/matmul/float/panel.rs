//! Float products with many tokens. Arithmetic is the limit, so the weights are widened and transposed only once.
//!
//! ```text
//! for each block of rows and columns that fits the second-level cache:
//!     pack it into panels
//!     for each six tokens, which stay in the first level, for each panel:     this is a Tile
//!         for each column i, row r and token t:  sum[t][r] += panel[i][r] * input[t][i]
//! ```
//!
//! A panel has one row in each lane, so no sum crosses lanes:
//!
//! ```text
//! column 0   | row 0 | row 1 | row 2 | ...
//! column 1   | row 0 | row 1 | row 2 | ...
//! ```

use super::convert::{buffer_len, transpose};
use super::tile::{MAX_PANEL_WIDTH, TILE_ROWS, Tile, panel_width};
use crate::matmul::Product;
use crate::matmul::kernel::{Cut, Kernel, Task};
use crate::simd::{MAX_LANES, prefetch};
use crate::work::Work;
use crate::{Isa, View};
use std::array::from_fn;
use std::ops::Range;

const BLOCK_DEPTH: usize = 640;
const BLOCKS: Blocks = Blocks { weights: 48 << 10, chunk_tokens: 48, tile_tokens: TILE_ROWS };
/// Enough that threads of different speeds end together.
const ITEMS_PER_THREAD: usize = 6;

pub const KERNEL: Kernel =
    Kernel { quantize: None, cut: |work, product| BLOCKS.cut(work, product), multiply, twin: None };

pub fn suits(_: Isa, product: &Product) -> bool {
    product.depth > 0
}

/// The columns in a block.
pub fn block_depth(&Product { depth, weight_type, .. }: &Product) -> usize {
    depth.div_ceil(depth.div_ceil(BLOCK_DEPTH)).next_multiple_of(weight_type.block_len().max(MAX_LANES))
}

pub struct Blocks {
    /// How many are packed at a time.
    pub weights: usize,
    /// The fewest tokens that are worth packing a block for a second time.
    pub chunk_tokens: usize,
    pub tile_tokens: usize,
}

impl Blocks {
    /// A band is a block's rows.
    pub fn cut(&self, work: &Work, product: &Product) -> Cut {
        let (width, block_depth) = (panel_width(work.isa), block_depth(product));
        let (panels, chunks) = (product.outputs.div_ceil(width), (product.mean_tokens() / self.chunk_tokens).max(1));
        let wanted_bands = (ITEMS_PER_THREAD * work.threads()).div_ceil(product.matrices.len() * chunks);
        let bands = panels.div_ceil((self.weights / (block_depth * width)).max(1)).max(wanted_bands).min(panels);
        let band_rows = panels.div_ceil(bands) * width;
        let cost = (band_rows * product.depth).saturating_mul(product.mean_tokens() / chunks / 8 + 1);
        let scratch_len = buffer_len(block_depth) + band_rows * block_depth;
        Cut { band_rows, chunks, tile_tokens: self.tile_tokens, joins_chunks: true, cost, scratch_len }
    }
}

fn multiply(task: &Task, scratch: &mut [f32]) {
    let (depth, block_depth) = (task.product.depth, block_depth(task.product));
    let (buffer, packed) = scratch.split_at_mut(buffer_len(block_depth));
    for first in (0..depth).step_by(block_depth) {
        let columns = first..depth.min(first + block_depth);
        let weights = task.matrix().row_window(task.rows.clone()).column_window(columns.clone());
        pack(task.isa, &weights, packed, block_depth, buffer);
        multiply_block(task, packed, block_depth, columns);
    }
}

pub fn pack(isa: Isa, weights: &View, packed: &mut [f32], block_depth: usize, buffer: &mut [f32]) {
    let (rows, width) = (weights.shape()[1], panel_width(isa));
    for (first, panel) in (0..rows).step_by(width).zip(packed.chunks_exact_mut(width * block_depth)) {
        transpose(isa, &weights.row_window(first..rows.min(first + width)), panel, width, buffer);
    }
}

/// Runs every token past the packed panels, which each have room for `block_depth` columns.
fn multiply_block(task: &Task, packed: &[f32], block_depth: usize, columns: Range<usize>) {
    let Task { isa, product, ref rows, ref tokens, .. } = *task;
    const LINE_FLOATS: usize = 16;
    let (width, depth) = (panel_width(isa), columns.len());
    let input = |token: usize| task.input.floats(product, token.min(tokens.end - 1)).wrapping_add(columns.start);
    let lines_per_panel = depth.div_ceil(LINE_FLOATS).div_ceil(rows.len().div_ceil(width));
    for first in tokens.clone().step_by(TILE_ROWS) {
        let next_inputs: [_; TILE_ROWS] = from_fn(|row| input(first + TILE_ROWS + row));
        let mut tile = Tile {
            panel: packed.as_ptr(),
            depth,
            rows: TILE_ROWS.min(tokens.end - first),
            inputs: from_fn(|row| input(first + row)),
            step: 1,
            outputs: from_fn(|row| product.tokens[(first + row).min(tokens.end - 1)].output().wrapping_add(rows.start)),
            accumulate: columns.start > 0,
        };
        let (mut rows_left, mut line) = (rows.len(), 0);
        while rows_left > 0 {
            for _ in 0..lines_per_panel {
                next_inputs.iter().for_each(|next| prefetch(next.wrapping_add(line * LINE_FLOATS).cast()));
                line += 1;
            }
            // SAFETY: the product's rows are that long, and only this task writes this part of them.
            unsafe {
                if rows_left < width {
                    multiply_edge(isa, &tile, rows_left);
                    break;
                }
                tile.multiply(isa);
            }
            tile.panel = tile.panel.wrapping_add(width * block_depth);
            tile.outputs = tile.outputs.map(|output| output.wrapping_add(width));
            rows_left -= width;
        }
    }
}

/// As [`Tile::multiply`], for outputs that have room for only `len` lanes.
pub(crate) unsafe fn multiply_edge(isa: Isa, tile: &Tile, len: usize) {
    let mut whole = [[0.0; MAX_PANEL_WIDTH]; TILE_ROWS];
    let outputs = whole.each_mut().map(|row| row.as_mut_ptr());
    // SAFETY: the caller's promise.
    unsafe {
        Tile { outputs, accumulate: false, ..*tile }.multiply(isa);
        for (output, sums) in tile.outputs[..tile.rows].iter().zip(&whole) {
            for (lane, sum) in sums[..len].iter().enumerate() {
                let out = output.add(lane);
                out.write_unaligned(if tile.accumulate { out.read_unaligned() + sum } else { *sum });
            }
        }
    }
}
