//! What an instruction set supplies to multiply panels.

use crate::Isa;
use crate::matmul::formats::Coding;
use crate::matmul::input::{Grid, Superblock};
use crate::simd::{Bytes, MAX_LANES, Proof, Simd};

/// The most tokens in any tile.
pub const TILE_TOKENS: usize = 6;

/// The most floats that [`Microkernel::gather`] writes for each part.
pub const GATHERED_PER_PART: usize = 16 * TILE_TOKENS;

/// One vector from each of as many rows as a vector has lanes.
pub type Square<M> = [<<M as Proof>::Vectors as Simd>::F32; MAX_LANES];

/// It is compiled for each [`Coding`], and never sees a type's own layout.
pub trait Microkernel: Proof<Vectors: Bytes> {
    /// Weight rows in a panel: two vectors' worth.
    const ROWS: usize = 2 * <Self::Vectors as Simd>::LANES;
    /// The rows that are unpacked at a time.
    const BLOCK_ROWS: usize = 128;
    /// Whether to ask for the next tokens early. Slower tiles leave the CPU time to fetch them itself.
    const PREFETCHES_INPUT: bool = true;

    /// The [`Quantizer`](crate::matmul::input::Quantizer) for the order and the starts that the tiles read.
    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock);

    /// Turns words of codes, a vector for each row, into the vectors that a panel holds.
    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut Square<Self>) {
        self.vectors().transpose(square);
    }

    /// Copies a tile's input to `tile.gathered`, if the tiles want it in a layout of their own.
    ///
    /// # Safety
    /// The input is good for the tile's parts and [`TILE_TOKENS`] tokens, and there is room for [`GATHERED_PER_PART`].
    #[inline(always)]
    unsafe fn gather<C: Coding>(self, _tile: Tile) {}

    /// The most tokens that a tile has registers for: 4 or [`TILE_TOKENS`].
    #[inline(always)]
    fn tile_tokens<C: Coding>() -> usize {
        TILE_TOKENS
    }

    /// Puts the product of a panel and `TOKENS` tokens in `sums`, which is zeroed and has `ROWS` for each token.
    ///
    /// # Safety
    /// The tile's pointers are good for its parts and these tokens, and `sums` is aligned to a cache line.
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, tile: Tile, sums: *mut f32);
}

/// The operands of one tile.
#[derive(Clone, Copy)]
pub struct Tile {
    /// As [the module](super) draws it.
    pub panel: *const f32,
    /// The first token's first superblock. The next token's follows it.
    pub input: *const Superblock,
    /// Superblocks from one of a token's to its next.
    pub input_stride: usize,
    /// Aligned to a cache line.
    #[cfg_attr(not(target_arch = "aarch64"), allow(dead_code))]
    pub gathered: *mut f32,
    pub parts: usize,
}
