//! Convolution across channels, with no matrix of patches.
//!
//! ```text
//! for each image, band of positions and chunk of output channels, on any thread:
//!     for each block of a patch's columns, so that band × block fits the second-level cache:
//!         gather the pixels into panels, one position in each lane
//!         for each six output channels:
//!             widen their weights, which then stay in the first level
//!             for each panel:  multiply a Tile
//! ```
//!
//! With positions in the lanes, both the image and the result are used in the order in which they lie. Nothing is
//! transposed, and nothing but the result leaves a core's own caches.

use super::patches::gather;
use super::window::Sliding;
use crate::matmul::float::panel::multiply_edge;
use crate::matmul::float::tile::{TILE_ROWS, Tile, panel_width};
use crate::matmul::runs;
use crate::rows::cut;
use crate::simd::{MAX_LANES, prefetch};
use crate::work::Work;
use crate::{Isa, Result, View};
use std::array::from_fn;
use std::ops::Range;

const BLOCK_DEPTH: usize = 384;
const BLOCK_FLOATS: usize = 48 << 10;
/// The fewest output channels that are worth gathering a band for a second time. It is whole tiles.
const CHUNK_OUTPUTS: usize = 96;
/// Enough that threads of different speeds end together.
const ITEMS_PER_THREAD: usize = 6;
/// A band takes this many channels at a time, so that its panels find their cache lines still there.
const GATHERED_CHANNELS: usize = 32;
const CACHE_LINE: usize = 64;

/// With few positions, most lanes would be idle.
pub fn suits(work: &Work, sliding: &Sliding, kernels: &View) -> bool {
    let fills_lanes = 2 * sliding.positions() >= panel_width(work.isa);
    !work.use_reference && sliding.moves_forwards() && fills_lanes && !kernels.ty().is_quantized()
}

/// `kernels` has a dense row for each output channel, and `dst` is contiguous: positions, output channels and images.
pub fn convolve(work: &Work, sliding: &Sliding, kernels: &View, images: &[f32], dst: &View) -> Result {
    work.name_kernel("direct");
    let (isa, sliding, width) = (work.isa, sliding.flattened(), panel_width(work.isa));
    let (depth, [positions, outputs, batches, _]) = (kernels.row_len(), dst.shape());
    let image_len = depth / sliding.taps() * sliding.pixels();
    let block_depth = depth.div_ceil(depth.div_ceil(BLOCK_DEPTH)).next_multiple_of(MAX_LANES);
    let (panels, chunks) = (positions.div_ceil(width), outputs.div_ceil(CHUNK_OUTPUTS));
    let wanted_bands = (ITEMS_PER_THREAD * work.threads()).div_ceil(batches * chunks);
    let bands = panels.div_ceil(BLOCK_FLOATS / (block_depth * width)).max(wanted_bands);
    let band_len = panels.div_ceil(bands) * width;
    let bands = positions.div_ceil(band_len);
    let cost = band_len * depth * (outputs.min(CHUNK_OUTPUTS) / 8 + 2);
    work.split_with(batches * bands * chunks, cost, (TILE_ROWS + band_len) * block_depth, |items, scratch| {
        let (weights, packed) = scratch.split_at_mut(TILE_ROWS * block_depth);
        for (outer, own_chunks) in runs(items, chunks) {
            let (batch, first) = (outer / bands, outer % bands * band_len);
            let (image, band) = (&images[batch * image_len..][..image_len], first..positions.min(first + band_len));
            let own = own_chunks.start * CHUNK_OUTPUTS..outputs.min(own_chunks.end * CHUNK_OUTPUTS);
            let out = dst.plane([batch, 0]).row_window(own.clone()).column_window(band.clone());
            for columns in cut(depth, block_depth) {
                pack(isa, &sliding, image, [columns.clone(), band.clone()], packed);
                let block = kernels.row_window(own.clone()).column_window(columns.clone());
                multiply_block(isa, packed, &block, weights, &out, columns.start > 0);
            }
        }
    })
}

fn pack(isa: Isa, sliding: &Sliding, image: &[f32], [columns, band]: [Range<usize>; 2], packed: &mut [f32]) {
    let width = panel_width(isa);
    for group in cut(columns.len(), GATHERED_CHANNELS * sliding.taps()) {
        for (first, panel) in band.clone().step_by(width).zip(packed.chunks_exact_mut(columns.len() * width)) {
            let part = [columns.start + group.start..columns.start + group.end, first..band.end.min(first + width)];
            gather(isa, sliding, image, part, &mut panel[group.start * width..], width);
        }
    }
}

/// Runs every row of `kernels` past the packed panels. `weights` is room for a tile's rows.
fn multiply_block(isa: Isa, packed: &[f32], kernels: &View, weights: &mut [f32], out: &View, accumulate: bool) {
    let (width, [depth, outputs, ..], positions) = (panel_width(isa), kernels.shape(), out.row_len());
    let lines = kernels.ty().row_bytes(depth).div_ceil(CACHE_LINE) + 1;
    let lines_per_panel = lines.div_ceil(positions.div_ceil(width));
    for rows in cut(outputs, TILE_ROWS) {
        for (row, weights) in rows.clone().zip(weights.chunks_exact_mut(depth)) {
            kernels.read_row(isa, [row, 0, 0], weights);
        }
        let upcoming: [_; TILE_ROWS] = from_fn(|row| kernels.row_ptr([(rows.end + row).min(outputs - 1), 0, 0]));
        let repeating: [_; TILE_ROWS] = from_fn(|row| row.min(rows.len() - 1));
        let mut tile = Tile {
            panel: packed.as_ptr(),
            depth,
            rows: rows.len(),
            inputs: repeating.map(|row| weights[row * depth..].as_ptr()),
            step: 1,
            outputs: repeating.map(|row| out.row_ptr([rows.start + row, 0, 0]).cast()),
            accumulate,
            has_far_outputs: true,
        };
        let mut unfetched = 0..lines;
        for lanes in cut(positions, width) {
            // The weights come from memory. Asked for all at once, they would stall the core.
            for line in unfetched.by_ref().take(lines_per_panel) {
                upcoming.iter().for_each(|row| prefetch(row.wrapping_add(line * CACHE_LINE)));
            }
            // SAFETY: the panel and the weights have that depth, and only this task writes `out`.
            unsafe { if lanes.len() == width { tile.multiply(isa) } else { multiply_edge(isa, &tile, lanes.len()) } }
            tile.panel = tile.panel.wrapping_add(width * depth);
            tile.outputs = tile.outputs.map(|output| output.wrapping_add(width));
        }
    }
}
