//! Quantised weights times many tokens, as in a prompt. Arithmetic is the limit, so each row is unpacked only once.
//!
//! ```text
//! for each block of rows and columns that fits the second-level cache:
//!     unpack it into panels
//!     for each six tokens, for each panel:                 this is a tile, which a Microkernel computes
//!         for each group g, row r and token t:
//!             sum[r][t] += weight_scale[r][g] * input_scale[t][g] * dot(codes[r][g], input[t][g])
//!                        + weight_bias[r][g] * input_sum[t][g]
//! ```
//!
//! A panel has one row in each lane. A tile broadcasts four bytes of a token to all the lanes, so no sum crosses lanes,
//! and one multiplication scales a whole vector of rows. Each superblock of a panel is laid out like this:
//!
//! ```text
//! codes      | row 0: columns 0-3 | row 1: columns 0-3 | ...      64 such lines
//! scales     | row 0: group 0     | row 1: group 0     | ...      8 lines
//! biases     | row 0: group 0     | row 1: group 0     | ...      8 lines; groups of 16 have both again
//! ```
//!
//! ggml keeps a repacked copy of the whole model for the same purpose. Unpacking again costs little beside the tiles.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
pub mod avx512_integers;
#[cfg(target_arch = "x86_64")]
pub mod avx_vnni;
mod microkernel;
mod unpack;

pub use microkernel::TILE_TOKENS;

use super::Product;
use super::formats::{Coding, Format, PART, SUPERBLOCK};
use super::input::Rounding;
use super::input::Superblock;
use super::kernel::{Cut, Kernel, Task};
use crate::Isa;
use crate::simd::{Floats, MAX_LANES, Simd, prefetch};
use crate::work::Work;
use microkernel::{GATHERED_PER_PART, Microkernel, Tile};
use std::ops::Range;
use unpack::{CODE_WORDS, MAX_WORDS, Unpacker, fill_panels, superblock_words, unpack_rows};

/// The superblocks that are unpacked at a time.
const BLOCK_SUPERBLOCKS: usize = 4;
/// The fewest tokens that are worth unpacking a block for a second time.
const CHUNK_TOKENS: usize = 240;
/// With this many rows for each thread, fetching the others' tokens costs less than unpacking again.
const UNCHUNKED_ROWS: usize = 2048;

const fn panels_len<M: Microkernel>() -> usize {
    M::BLOCK_ROWS * BLOCK_SUPERBLOCKS * MAX_WORDS
}

const fn scratch_len<M: Microkernel>() -> usize {
    panels_len::<M>() + BLOCK_SUPERBLOCKS * SUPERBLOCK / PART * GATHERED_PER_PART
}

#[repr(align(64))]
struct Aligned<T>(T);

pub fn suits(_: Isa, product: &Product) -> bool {
    product.weight_strides[0] == product.weight_type.block_bytes() && product.depth > 0
}

pub fn kernel<M: Microkernel, F: Format>() -> Kernel {
    Kernel {
        rounding: Rounding::by(M::quantize::<F::Coding>),
        cut: |work, product| Cut { scratch_len: scratch_len::<M>(), ..cut(work, product) },
        multiply: |task, scratch| multiply::<M, F::Coding>(task, unpack_rows::<M::Vectors, F>, scratch),
        twin: None,
    }
}

/// A band is a panel. A long prompt is also cut by tokens, so that a thread reads little input but what it has rounded.
pub fn cut(work: &Work, product: &Product) -> Cut {
    let most_chunks = if product.outputs >= UNCHUNKED_ROWS * work.threads() { 1 } else { work.threads() };
    let (band_rows, chunks) = (2 * work.isa.lanes(), (product.mean_tokens() / CHUNK_TOKENS).clamp(1, most_chunks));
    let cost = band_rows * product.depth / 4 * (product.mean_tokens() / chunks);
    Cut { band_rows, chunks, tile_tokens: TILE_TOKENS, joins_chunks: false, cost, scratch_len: 0 }
}

#[inline(never)]
fn multiply<M: Microkernel, C: Coding>(task: &Task, unpack: Unpacker, scratch: &mut [f32]) {
    let (m, count) = (M::of(task.isa), task.product.depth.div_ceil(SUPERBLOCK));
    // Short rows leave room for more of them, and then the input is read fewer times.
    let block_len = count.div_ceil(count.div_ceil(BLOCK_SUPERBLOCKS));
    let block_rows = M::BLOCK_ROWS * (BLOCK_SUPERBLOCKS / block_len);
    for first_row in task.rows.clone().step_by(block_rows) {
        let rows = first_row..task.rows.end.min(first_row + block_rows);
        for first in (0..count).step_by(block_len) {
            let superblocks = first..count.min(first + block_len);
            m.vectors().enable(
                #[inline(always)]
                || fill_panels::<M, C>((task.isa, unpack), &task.weights, rows.clone(), superblocks.clone(), scratch),
            );
            m.vectors().enable(
                #[inline(always)]
                || multiply_block::<M, C>(m, task, rows.clone(), superblocks, scratch),
            );
        }
    }
}

/// Runs every token past the unpacked panels.
#[inline(always)]
fn multiply_block<M: Microkernel, C: Coding>(
    m: M,
    task: &Task,
    rows: Range<usize>,
    superblocks: Range<usize>,
    scratch: &mut [f32],
) {
    let (panels, gathered) = scratch[..scratch_len::<M>()].split_at_mut(panels_len::<M>());
    let (gathered, input_stride, width) = (gathered.as_mut_ptr(), task.input.stride(), M::tile_tokens::<C>());
    let panel_len = superblocks.len() * superblock_words::<C>() * M::ROWS;
    let parts = (task.product.depth.min(superblocks.end * SUPERBLOCK) - superblocks.start * SUPERBLOCK) / PART;
    let mut sums = Aligned([0.0; TILE_TOKENS * 2 * MAX_LANES]);
    for (first, tokens) in task.tokens.clone().step_by(width).zip(task.own_tokens().chunks(width)) {
        let input = task.input.from(superblocks.start, first).as_ptr();
        let tile = Tile { panel: panels.as_ptr(), input, input_stride, gathered, parts };
        // SAFETY: the input covers the superblocks, a tile's worth of tokens follow any one, and the scratch has room.
        unsafe { m.gather::<C>(tile) };
        // The next tile's input is far away in the cache. Each panel asks for some of its superblocks.
        let mut upcoming = (0..superblocks.len()).map(|index| input.wrapping_add(index * input_stride + width));
        let share = superblocks.len().div_ceil(rows.len().div_ceil(M::ROWS));
        for (panel, row) in panels.chunks_exact(panel_len).zip(rows.clone().step_by(M::ROWS)) {
            for next in upcoming.by_ref().take(share).filter(|_| M::PREFETCHES_INPUT) {
                for line in 0..width * size_of::<Superblock>() / 64 {
                    prefetch(next.cast::<u8>().wrapping_add(64 * line));
                }
            }
            for token in tokens {
                // The panel before has asked for the line that these rows may start in.
                for end in (0..M::ROWS).rev().step_by(16) {
                    prefetch(token.output().wrapping_add(row + end).cast());
                }
            }
            let (tile, sums) = (Tile { panel: panel.as_ptr(), ..tile }, &mut sums.0[..TILE_TOKENS * M::ROWS]);
            sums.fill(0.0);
            // SAFETY: the panel and the input both cover the superblocks, and a tile's worth of tokens follow any one.
            unsafe {
                match tokens.len() {
                    ..=2 => m.tile::<C, 2>(tile, sums.as_mut_ptr()),
                    5.. if M::tile_tokens::<C>() > 4 => m.tile::<C, TILE_TOKENS>(tile, sums.as_mut_ptr()),
                    _ => m.tile::<C, 4>(tile, sums.as_mut_ptr()),
                }
            }
            for (token, sums) in tokens.iter().zip(sums.chunks_exact(M::ROWS)) {
                // SAFETY: the rows lie in the output, and are this task's to write.
                unsafe { emit(m.vectors(), sums, rows.end - row, token.output().add(row), superblocks.start > 0) };
            }
        }
    }
}

/// Writes whole vectors of sums, or as many as there is `room` for.
///
/// # Safety
/// `out` has that room.
#[inline(always)]
unsafe fn emit<S: Simd>(s: S, sums: &[f32], room: usize, out: *mut f32, add: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        if sums.len() <= room {
            for i in (0..sums.len()).step_by(S::LANES) {
                let sum = s.load(sums.as_ptr().add(i));
                (if add { sum + s.load(out.add(i)) } else { sum }).store(out.add(i));
            }
        } else {
            for (i, &sum) in sums[..room].iter().enumerate() {
                out.add(i).write_unaligned(if add { sum + out.add(i).read_unaligned() } else { sum });
            }
        }
    }
}
