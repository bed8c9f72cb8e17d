//! Quantised weights times many tokens, with `sdot` or `smmla`. The method is [`panel`](crate::matmul::panel)'s, turned
//! round: the tokens are in the lanes. So a row needs no transposing, and unpacking writes each value once.
//!
//! ```text
//! for each block of rows and columns that fits the second-level cache:
//!     unpack it into strips of six rows                                 unpack/
//!     for each eight tokens:  gather them, unless they came so          gather.rs
//!         for each strip:  multiply a tile, and add it to the results   tile.rs, emit.rs
//! ```
//!
//! A strip and the gathered tokens are both streams of lines, in the order in which a tile reads them. A line has eight
//! codes or one factor of every row, or of every token. [`layout`] says which lines there are.
//!
//! ```text
//! strip               | row 0   row 1 | row 2   row 3 | row 4   row 5 |                  a factor is there twice
//! tokens for smmla    | 0       1     | 2       3     | 4       5     | 6       7     |
//! tokens for sdot     | 0   1   2   3 | 0   1   2   3 | 4   5   6   7 | 4   5   6   7 |  codes 0-3, then 4-7
//! ```

mod emit;
mod gather;
pub mod layout;
mod tile;
pub mod unpack;

pub use gather::{shortened, whole_sums};

use super::Products;
use crate::matmul::Product;
use crate::matmul::formats::{Coding, SUPERBLOCK};
use crate::matmul::input::arm::{quantize, quantize_to_one_scale};
use crate::matmul::input::{Gatherer, Quantizer, Rounding, Superblock};
use crate::matmul::kernel::{Cut, Kernel, Task, Weights};
use crate::simd::prefetch;
use crate::work::Work;
use bytemuck::{cast_slice, cast_slice_mut};
use layout::{Layout, Scaling, Stripped};
use std::arch::aarch64::float32x4_t;
use std::ops::Range;

pub const ROWS: usize = 6;
const TOKENS: usize = 8;
pub type RowLine = [float32x4_t; ROWS / 2];
type TokenLine = [float32x4_t; 4];

/// The strips and superblocks that are unpacked at a time.
const BLOCK_STRIPS: usize = 20;
pub const BLOCK_SUPERBLOCKS: usize = 4;
/// Whole strips, and whole half lines of the results.
const BAND_ROWS: usize = 24;

/// [`unpack::rows`] for one type. Calling it through a pointer lets types of one layout share all the rest.
pub type Unpacker = fn(&Weights, Range<usize>, Range<usize>, &mut [RowLine]);

pub fn kernel<P: Products, F: Stripped>() -> Kernel {
    const { assert!(F::Layout::GROUP == F::Coding::GROUP) };
    let gatherer = Gatherer {
        tokens: TOKENS,
        len: gathered_len::<F::Layout>() / BLOCK_SUPERBLOCKS,
        gather: gather_floats::<P, F::Layout>,
    };
    Kernel {
        rounding: Some(Rounding { quantizer: quantizer::<F>(), gatherer: Some(gatherer) }),
        cut: cut::<F::Layout>,
        multiply: |task, scratch| multiply::<P, F::Layout>(task, unpack::rows::<F>, scratch),
        twin: None,
    }
}

fn gather_floats<P: Products, L: Layout>(tokens: &[Superblock], lines: &mut [f32]) {
    gather::superblock::<P, L>(tokens, cast_slice_mut(lines));
}

pub fn quantizer<F: Stripped>() -> Quantizer {
    if F::Layout::SCALING == Scaling::Floats { quantize::<F::Coding> } else { quantize_to_one_scale::<F::Coding> }
}

const fn gathered_len<L: Layout>() -> usize {
    BLOCK_SUPERBLOCKS * L::TOKEN_LINES * size_of::<TokenLine>() / size_of::<f32>()
}

const fn strips_len<L: Layout>() -> usize {
    BLOCK_STRIPS * BLOCK_SUPERBLOCKS * L::ROW_LINES * size_of::<RowLine>() / size_of::<f32>()
}

pub fn cut<L: Layout>(_: &Work, product: &Product) -> Cut {
    let cost = BAND_ROWS * product.depth / 4 * product.mean_tokens();
    Cut {
        band_rows: BAND_ROWS,
        chunks: 1,
        tile_tokens: TOKENS,
        joins_chunks: false,
        cost,
        scratch_len: gathered_len::<L>() + strips_len::<L>(),
    }
}

/// The superblocks of each block. A tile's sums start anew in each, so a result's bits depend on these.
pub fn column_blocks(depth: usize) -> impl Iterator<Item = Range<usize>> {
    let count = depth.div_ceil(SUPERBLOCK);
    let len = count.div_ceil(count.div_ceil(BLOCK_SUPERBLOCKS));
    (0..count).step_by(len).map(move |first| first..count.min(first + len))
}

#[inline(never)]
fn multiply<P: Products, L: Layout>(task: &Task, unpack: Unpacker, scratch: &mut [f32]) {
    let (gathered, strips) = scratch.split_at_mut(gathered_len::<L>());
    let (gathered, strips) = (cast_slice_mut(gathered), cast_slice_mut(&mut strips[..strips_len::<L>()]));
    // Short rows leave room for more of them, and then the input is gathered fewer times.
    let block_len = column_blocks(task.product.depth).next().map_or(1, |first| first.len());
    let blocks = task.rows.len().div_ceil(ROWS * (BLOCK_STRIPS * BLOCK_SUPERBLOCKS / block_len));
    let block_rows = task.rows.len().div_ceil(blocks).next_multiple_of(ROWS);
    for first_row in task.rows.clone().step_by(block_rows) {
        let rows = first_row..task.rows.end.min(first_row + block_rows);
        for superblocks in column_blocks(task.product.depth) {
            unpack(&task.weights, rows.clone(), superblocks.clone(), strips);
            multiply_block::<P, L>(task, rows.clone(), superblocks, strips, gathered);
        }
    }
}

/// Runs every token past the strips.
#[inline(always)]
fn multiply_block<P: Products, L: Layout>(
    task: &Task,
    rows: Range<usize>,
    superblocks: Range<usize>,
    strips: &[RowLine],
    gathered: &mut [TokenLine],
) {
    let columns = task.product.depth.min(superblocks.end * SUPERBLOCK) - superblocks.start * SUPERBLOCK;
    let (p, groups, add) = (P::of(task.isa), columns / L::GROUP, superblocks.start > 0);
    for (first, tokens) in task.tokens.clone().step_by(TOKENS).zip(task.own_tokens().chunks(TOKENS)) {
        let gathered: &[TokenLine] = if let Some(tiles) = task.input.tiles() {
            let start = first / TOKENS * task.product.depth.div_ceil(SUPERBLOCK) + superblocks.start;
            &cast_slice(tiles)[start * L::TOKEN_LINES..][..superblocks.len() * L::TOKEN_LINES]
        } else {
            for (superblock, lines) in superblocks.clone().zip(gathered.chunks_exact_mut(L::TOKEN_LINES)) {
                gather::superblock::<P, L>(&task.input.from(superblock, first)[..tokens.len()], lines);
            }
            gathered
        };
        let outputs: [_; TOKENS] = std::array::from_fn(|i| tokens[i.min(tokens.len() - 1)].output());
        for (row, strip) in rows.clone().step_by(ROWS).zip(strips.chunks_exact(superblocks.len() * L::ROW_LINES)) {
            outputs.iter().for_each(|output| prefetch(output.wrapping_add(row + ROWS - 1).cast()));
            let operands = &tile::Operands { strip: strip.as_ptr(), tokens: gathered.as_ptr(), groups };
            let results = emit::Results { outputs: &outputs[..tokens.len()], rows: row..rows.end, add };
            // SAFETY: both operands have these groups, and the results are this task's to write.
            unsafe {
                match tokens.len() {
                    ..=4 => tile::multiply::<P, L, 2>(p, operands, results),
                    _ => tile::multiply::<P, L, 4>(p, operands, results),
                }
            }
        }
    }
}
