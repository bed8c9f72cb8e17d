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
use crate::work::Work;
use bytemuck::{cast_slice, cast_slice_mut};
use layout::{Layout, Scaling, Stripped};
use std::arch::aarch64::float32x4_t;
use std::hint::black_box;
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

/// What the loops around a tile need of its [`Layout`]. Given it at run time, they are compiled only once.
struct Tiling<P> {
    group: usize,
    row_lines: usize,
    token_lines: usize,
    gathered_len: usize,
    strips_len: usize,
    gather: fn(&[Superblock], &mut [TokenLine]),
    /// For four tokens, and for eight.
    narrow: unsafe fn(P, &tile::Block, &emit::Results),
    wide: unsafe fn(P, &tile::Block, &emit::Results),
}

impl<P: Products> Tiling<P> {
    const fn of<L: Layout>() -> Tiling<P> {
        Tiling {
            group: L::GROUP,
            row_lines: L::ROW_LINES,
            token_lines: L::TOKEN_LINES,
            gathered_len: gathered_len::<L>(),
            strips_len: strips_len::<L>(),
            gather: gather::superblock::<P, L>,
            narrow: tile::multiply::<P, L, 2>,
            wide: tile::multiply::<P, L, 4>,
        }
    }
}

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
        multiply: |task, scratch| {
            // Seeing these constants, the compiler would make a copy of the loops for each type after all.
            let (tiling, unpack) =
                black_box((const { &Tiling::<P>::of::<F::Layout>() }, unpack::rows::<F> as Unpacker));
            multiply(task, tiling, unpack, scratch)
        },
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
fn multiply<P: Products>(task: &Task, tiling: &Tiling<P>, unpack: Unpacker, scratch: &mut [f32]) {
    let (gathered, strips) = scratch.split_at_mut(tiling.gathered_len);
    let (gathered, strips) = (cast_slice_mut(gathered), cast_slice_mut(&mut strips[..tiling.strips_len]));
    // Short rows leave room for more of them, and then the input is gathered fewer times.
    let block_len = column_blocks(task.product.depth).next().map_or(1, |first| first.len());
    let blocks = task.rows.len().div_ceil(ROWS * (BLOCK_STRIPS * BLOCK_SUPERBLOCKS / block_len));
    let block_rows = task.rows.len().div_ceil(blocks).next_multiple_of(ROWS);
    for first_row in task.rows.clone().step_by(block_rows) {
        let rows = first_row..task.rows.end.min(first_row + block_rows);
        for superblocks in column_blocks(task.product.depth) {
            unpack(&task.weights, rows.clone(), superblocks.clone(), strips);
            multiply_block(task, tiling, rows.clone(), superblocks, strips, gathered);
        }
    }
}

/// Runs every token past the strips.
#[inline(always)]
fn multiply_block<P: Products>(
    task: &Task,
    &Tiling { group, row_lines, token_lines, gather, narrow, wide, .. }: &Tiling<P>,
    rows: Range<usize>,
    superblocks: Range<usize>,
    strips: &[RowLine],
    gathered: &mut [TokenLine],
) {
    let columns = task.product.depth.min(superblocks.end * SUPERBLOCK) - superblocks.start * SUPERBLOCK;
    let (p, groups, add) = (P::of(task.isa), columns / group, superblocks.start > 0);
    for (first, tokens) in task.tokens.clone().step_by(TOKENS).zip(task.own_tokens().chunks(TOKENS)) {
        let gathered: &[TokenLine] = if let Some(tiles) = task.input.tiles() {
            let start = first / TOKENS * task.product.depth.div_ceil(SUPERBLOCK) + superblocks.start;
            &cast_slice(tiles)[start * token_lines..][..superblocks.len() * token_lines]
        } else {
            for (superblock, lines) in superblocks.clone().zip(gathered.chunks_exact_mut(token_lines)) {
                gather(&task.input.from(superblock, first)[..tokens.len()], lines);
            }
            gathered
        };
        let tiles = if tokens.len() <= TOKENS / 2 { narrow } else { wide };
        let block = tile::Block { strips, strip_len: superblocks.len() * row_lines, tokens: gathered, groups };
        let outputs = std::array::from_fn(|i| tokens[i.min(tokens.len() - 1)].output());
        // SAFETY: both operands have these groups, and the results are this task's to write.
        unsafe { tiles(p, &block, &emit::Results { outputs, tokens: tokens.len(), rows: rows.clone(), add }) };
    }
}
