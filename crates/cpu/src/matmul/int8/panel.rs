//! Many tokens, multiplied by rows that are unpacked once into panels.
//!
//! A panel holds `PANEL_ROWS` rows with one row to a lane, so a tile broadcasts the input and needs no sum across lanes.
//! Each span is a list of four-byte words, and each word is stored for every row: the codes, the scales, the biases.

use super::engine::{Engine, GATHERED_PER_PART, TILE_TOKENS, Tile};
use super::formats::{Coding, PART, SPAN};
use super::input::Span;
use super::stage::{CODE_WORDS, MAX_WORDS, Staged};
use super::{Block, Stager, Weights};
use crate::Isa;
use crate::simd::{Floats, Simd, prefetch};
use std::ops::Range;

const MAX_PANEL_ROWS: usize = 32;

/// The rows and spans that are unpacked at a time: together they stay in the second-level cache.
const BLOCK_ROWS: usize = 64;
const BLOCK_SPANS: usize = 8;
const PANELS_LEN: usize = BLOCK_ROWS * BLOCK_SPANS * MAX_WORDS;
pub const SCRATCH_LEN: usize = PANELS_LEN + BLOCK_SPANS * SPAN / PART * GATHERED_PER_PART;

#[repr(align(64))]
struct Aligned<T>(T);

/// Words in one span of a row.
pub const fn span_words<C: Coding>() -> usize {
    CODE_WORDS + 16 * C::RUNS
}

pub fn multiply<E: Engine, C: Coding>(isa: Isa, block: &Block, stage: Stager, scratch: &mut [f32]) {
    let e = E::of(isa);
    let spans = block.product.depth.div_ceil(SPAN);
    // Short rows leave room for more of them, and then the input is read fewer times.
    let block_spans = spans.div_ceil(spans.div_ceil(BLOCK_SPANS));
    let block_rows = BLOCK_ROWS * (BLOCK_SPANS / block_spans);
    for first_row in block.rows.clone().step_by(block_rows) {
        let rows = first_row..block.rows.end.min(first_row + block_rows);
        for first_span in (0..spans).step_by(block_spans) {
            let spans = first_span..spans.min(first_span + block_spans);
            e.floats().enable(
                #[inline(always)]
                || unpack::<E, C>(e, block, stage, rows.clone(), spans.clone(), scratch),
            );
            sweep::<E, C>(e, block, rows.clone(), spans, scratch);
        }
    }
}

#[inline(always)]
fn unpack<E: Engine, C: Coding>(
    e: E,
    block: &Block,
    stage: Stager,
    rows: Range<usize>,
    spans: Range<usize>,
    panels: &mut [f32],
) {
    let (words, weights) = (span_words::<C>(), Weights::of(block.product, block.matrix));
    let mut staged = Staged::new();
    // A vector's worth of rows at a time. Lanes past the last row repeat it, and their results are dropped.
    for first in (0..rows.len().next_multiple_of(E::PANEL_ROWS)).step_by(E::LANES) {
        let (panel, lane) = (first / E::PANEL_ROWS, first % E::PANEL_ROWS);
        for span in spans.clone() {
            stage(&weights, rows.start + first..rows.end, span, &mut staged);
            let start = (panel * spans.len() + span - spans.start) * words * E::PANEL_ROWS;
            transpose::<E, C>(e, &staged, &mut panels[start..][..words * E::PANEL_ROWS], lane);
        }
    }
}

/// Moves `LANES` staged rows into the lanes of one span of a panel, from `lane` on.
#[inline(always)]
fn transpose<E: Engine, C: Coding>(e: E, staged: &Staged, span: &mut [f32], lane: usize) {
    assert!(lane + E::LANES <= E::PANEL_ROWS && span.len() <= MAX_WORDS * E::PANEL_ROWS);
    for (index, out) in span.chunks_exact_mut(E::LANES * E::PANEL_ROWS).enumerate() {
        let mut square = staged.square(e.floats(), index * E::LANES);
        match index * E::LANES < CODE_WORDS {
            true => e.arrange::<C>(&mut square),
            false => e.floats().transpose(&mut square),
        }
        for (i, words) in square[..E::LANES].iter().enumerate() {
            // SAFETY: the lanes lie within word `i` of this chunk.
            unsafe { words.store(out.as_mut_ptr().add(i * E::PANEL_ROWS + lane)) };
        }
    }
}

/// Runs every token past the unpacked panels.
fn sweep<E: Engine, C: Coding>(e: E, block: &Block, rows: Range<usize>, spans: Range<usize>, scratch: &mut [f32]) {
    let (panels, gathered) = scratch[..SCRATCH_LEN].split_at_mut(PANELS_LEN);
    let gathered = gathered.as_mut_ptr();
    let panel_len = spans.len() * span_words::<C>() * E::PANEL_ROWS;
    let parts = (block.product.depth.min(spans.end * SPAN) - spans.start * SPAN) / PART;
    let all = &block.tokens;
    e.floats().enable(
        #[inline(always)]
        || {
            let mut sums = Aligned([0.0; TILE_TOKENS * MAX_PANEL_ROWS]);
            for first in all.clone().step_by(E::tile_tokens::<C>()) {
                let tokens = &block.product.tokens[first..all.end.min(first + E::tile_tokens::<C>())];
                let input = block.input.from(spans.start, first).as_ptr();
                let tile = Tile { panel: panels.as_ptr(), input, input_stride: block.input.stride(), gathered, parts };
                // SAFETY: the input covers `spans`, a tile's worth of tokens follow any one, and the scratch has room.
                unsafe { e.gather::<C>(tile) };
                // The next tile's input is far away in the cache. Each panel asks for some of its spans.
                let mut upcoming = spans.clone().map(|span| block.input.from(span, first).as_ptr());
                let share = spans.len().div_ceil(rows.len().div_ceil(E::PANEL_ROWS));
                for (panel, row) in panels.chunks_exact(panel_len).zip(rows.clone().step_by(E::PANEL_ROWS)) {
                    for span in upcoming.by_ref().take(share) {
                        for line in 0..E::tile_tokens::<C>() * size_of::<Span>() / 64 {
                            prefetch(span.wrapping_add(E::tile_tokens::<C>()).cast::<u8>().wrapping_add(64 * line));
                        }
                    }
                    for token in tokens {
                        prefetch(token.output().wrapping_add(row).cast());
                        prefetch(token.output().wrapping_add(row + E::PANEL_ROWS - 1).cast());
                    }
                    let tile = Tile { panel: panel.as_ptr(), ..tile };
                    let sums = &mut sums.0[..TILE_TOKENS * E::PANEL_ROWS];
                    sums.fill(0.0);
                    // SAFETY: the panel and the input both cover `spans`, and a tile's worth of tokens follow any one.
                    unsafe {
                        match tokens.len() {
                            ..=2 => e.tile::<C, 2>(tile, sums.as_mut_ptr()),
                            5.. if E::tile_tokens::<C>() > 4 => e.tile::<C, TILE_TOKENS>(tile, sums.as_mut_ptr()),
                            _ => e.tile::<C, 4>(tile, sums.as_mut_ptr()),
                        }
                    }
                    for (token, sums) in tokens.iter().zip(sums.chunks_exact(E::PANEL_ROWS)) {
                        // SAFETY: the rows lie in the output, and are this block's to write.
                        unsafe { emit(e, sums, rows.end - row, token.output().add(row), spans.start > 0) };
                    }
                }
            }
        },
    );
}

/// Writes whole vectors of sums, or as many as there is `room` for.
///
/// # Safety
/// `out` has that room.
#[inline(always)]
unsafe fn emit<E: Engine>(e: E, sums: &[f32], room: usize, out: *mut f32, add: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        if sums.len() <= room {
            for i in (0..sums.len()).step_by(E::LANES) {
                let sum = e.floats().load(sums.as_ptr().add(i));
                (if add { sum + e.floats().load(out.add(i)) } else { sum }).store(out.add(i));
            }
        } else {
            for (i, &sum) in sums[..room].iter().enumerate() {
                out.add(i).write_unaligned(if add { sum + out.add(i).read_unaligned() } else { sum });
            }
        }
    }
}
