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
use super::upcoming::Upcoming;
use crate::matmul::Product;
use crate::matmul::kernel::{Cut, Kernel, Task};
use crate::simd::{MAX_LANES, prefetch};
use crate::work::Work;
use crate::{Isa, View};
use std::array::from_fn;
use std::ops::Range;

/// The most columns that are summed in one run.
const BLOCK_DEPTH: usize = 640;
/// Enough that threads of different speeds end together.
const ITEMS_PER_THREAD: usize = 6;

pub const KERNEL: Kernel = Kernel { rounding: None, cut, multiply, twin: None };

pub fn suits(_: Isa, product: &Product) -> bool {
    product.depth > 0
}

/// The columns in a block.
pub fn block_depth(&Product { depth, weight_type, .. }: &Product) -> usize {
    depth.div_ceil(depth.div_ceil(BLOCK_DEPTH)).next_multiple_of(weight_type.block_len().max(MAX_LANES))
}

/// With AVX-512 the second-level cache is larger, and a tile reads its tokens slowly enough for the CPU to fetch them.
fn is_wide(isa: Isa) -> bool {
    panel_width(isa) == MAX_PANEL_WIDTH
}

/// The columns that are packed at a time. With two blocks, rows are read in longer runs and outputs are fetched less often.
fn packed_depth(isa: Isa, product: &Product) -> usize {
    let depth = block_depth(product);
    if is_wide(isa) && depth < product.depth { 2 * depth } else { depth }
}

fn cut(work: &Work, product: &Product) -> Cut {
    let (weights, depth) = (if is_wide(work.isa) { 64 << 10 } else { 48 << 10 }, packed_depth(work.isa, product));
    Blocks { weights, depth, chunk_tokens: 48, tile_tokens: TILE_ROWS }.cut(work, product)
}

pub struct Blocks {
    /// How many are packed at a time.
    pub weights: usize,
    /// The columns among them.
    pub depth: usize,
    /// The fewest tokens that are worth packing a block for a second time.
    pub chunk_tokens: usize,
    pub tile_tokens: usize,
}

impl Blocks {
    /// A band is a block's rows.
    pub fn cut(&self, work: &Work, product: &Product) -> Cut {
        let (width, block_depth) = (panel_width(work.isa), self.depth);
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
    let (depth, block_depth) = (task.product.depth, packed_depth(task.isa, task.product));
    let (buffer, packed) = scratch.split_at_mut(buffer_len(block_depth));
    for first in (0..depth).step_by(block_depth) {
        let columns = first..depth.min(first + block_depth);
        let weights = task.matrix().row_window(task.rows.clone()).column_window(columns.clone());
        pack(task.isa, &weights, packed, block_depth, buffer);
        multiply_packed(task, &weights, packed, columns);
    }
}

pub fn pack(isa: Isa, weights: &View, packed: &mut [f32], block_depth: usize, buffer: &mut [f32]) {
    let (rows, width) = (weights.shape()[1], panel_width(isa));
    for (first, panel) in (0..rows).step_by(width).zip(packed.chunks_exact_mut(width * block_depth)) {
        transpose(isa, &weights.row_window(first..rows.min(first + width)), panel, width, buffer);
    }
}

/// Runs every token past the panels that `weights` were packed into.
fn multiply_packed(task: &Task, weights: &View, packed: &[f32], columns: Range<usize>) {
    let Task { isa, product, ref rows, ref tokens, .. } = *task;
    const LINE_FLOATS: usize = 16;
    let (width, depth, block_depth) = (panel_width(isa), columns.len(), block_depth(product));
    let (panels, panel_len) = (rows.len().div_ceil(width), width * packed_depth(isa, product));
    let input = |token: usize| task.input.floats(product, token.min(tokens.end - 1)).wrapping_add(columns.start);
    let lines_per_panel = if is_wide(isa) { 0 } else { depth.div_ceil(LINE_FLOATS).div_ceil(panels) };
    let tiles = panels * tokens.len().div_ceil(TILE_ROWS);
    let mut upcoming = Upcoming::after(task, weights, columns.end == product.depth, tiles);
    for first in tokens.clone().step_by(TILE_ROWS) {
        let [inputs, next_inputs]: [[_; TILE_ROWS]; 2] =
            [first, first + TILE_ROWS].map(|first| from_fn(|row| input(first + row)));
        let outputs: [_; TILE_ROWS] = from_fn(|row| product.tokens[(first + row).min(tokens.end - 1)].output());
        for (panel, row) in rows.clone().step_by(width).enumerate() {
            upcoming.fetch_some();
            for line in panel * lines_per_panel..(panel + 1) * lines_per_panel {
                next_inputs.iter().for_each(|next| prefetch(next.wrapping_add(line * LINE_FLOATS).cast()));
            }
            for start in (0..depth).step_by(block_depth) {
                let tile = Tile {
                    panel: packed[panel * panel_len + start * width..].as_ptr(),
                    depth: block_depth.min(depth - start),
                    rows: TILE_ROWS.min(tokens.end - first),
                    inputs: inputs.map(|input| input.wrapping_add(start)),
                    step: 1,
                    outputs: outputs.map(|output| output.wrapping_add(row)),
                    accumulate: columns.start + start > 0,
                    has_far_outputs: start == 0,
                };
                // SAFETY: the product's rows are that long, and only this task writes this part of them.
                unsafe {
                    if rows.end - row < width { multiply_edge(isa, &tile, rows.end - row) } else { tile.multiply(isa) }
                }
            }
        }
    }
}

/// As [`Tile::multiply`], for outputs that have room for only `len` lanes.
pub(crate) unsafe fn multiply_edge(isa: Isa, tile: &Tile, len: usize) {
    let mut whole = [[0.0; MAX_PANEL_WIDTH]; TILE_ROWS];
    let outputs = whole.each_mut().map(|row| row.as_mut_ptr());
    // SAFETY: the caller's promise.
    unsafe {
        Tile { outputs, accumulate: false, has_far_outputs: false, ..*tile }.multiply(isa);
        for (output, sums) in tile.outputs[..tile.rows].iter().zip(&whole) {
            for (lane, sum) in sums[..len].iter().enumerate() {
                let out = output.add(lane);
                out.write_unaligned(if tile.accumulate { out.read_unaligned() + sum } else { *sum });
            }
        }
    }
}
