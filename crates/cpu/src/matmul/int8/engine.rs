//! What an instruction set supplies to the byte kernels.

use super::Block;
use super::formats::{Coding, Format};
use super::grid::Grid;
use super::input::{Quantizer, Span};
use crate::Isa;
use crate::simd::{Bytes, MAX_LANES, Simd};

pub type Codes<E> = <<E as Engine>::Bytes as Bytes>::Codes;

/// The most tokens in any tile.
pub const TILE_TOKENS: usize = 6;

/// The most floats that [`Engine::gather`] writes for each part.
pub const GATHERED_PER_PART: usize = 16 * TILE_TOKENS;

pub trait Engine: Copy + Send + Sync {
    type Floats: Simd;
    type Bytes: Bytes;
    /// The engine that does all but the tiles. Sharing one keeps the library small.
    type Base: Engine;
    /// Weight rows in a panel: a multiple of `LANES`.
    const PANEL_ROWS: usize;
    const LANES: usize = <Self::Floats as Simd>::LANES;

    /// The token inside `isa`, which is this one.
    fn of(isa: Isa) -> Self;

    fn floats(self) -> Self::Floats;
    fn bytes(self) -> Self::Bytes;

    /// Quantises whole parts, up to a span of them, which are finite. Missing groups get finite factors, and add nothing.
    fn quantize<C: Coding>(self, values: &[f32], grid: Grid, span: &mut Span);

    /// Turns a format's codes into those that this engine multiplies.
    #[inline(always)]
    fn prepare<C: Coding>(self, codes: Codes<Self>) -> Codes<Self> {
        codes
    }

    /// Writes the dot products of a block's rows with its tokens, of which there are at most `TOKENS`.
    fn dot_rows<F: Format, const TOKENS: usize>(self, block: &Block);

    /// What fills the spans of those tokens, if [`Engine::quantize`] does not.
    #[inline(always)]
    fn dot_quantizer<F: Format>() -> Option<Quantizer> {
        None
    }

    /// Turns `LANES` words of codes from each of `LANES` rows into the vectors that a panel holds.
    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut [<Self::Floats as Simd>::F32; MAX_LANES]) {
        self.floats().transpose(square);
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

    /// Puts the product of a panel and `TOKENS` tokens in `sums`, which is zeroed and has `PANEL_ROWS` for each token.
    ///
    /// # Safety
    /// The tile's pointers are good for its parts and these tokens, and `sums` is aligned to a cache line.
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, tile: Tile, sums: *mut f32);
}

/// The operands of one tile.
#[derive(Clone, Copy)]
pub struct Tile {
    /// As [`super::panel`] lays it out.
    pub panel: *const f32,
    /// The first token's first span. The next token's follows it.
    pub input: *const Span,
    /// Spans from one of a token's to its next.
    pub input_stride: usize,
    /// Aligned to a cache line.
    #[cfg_attr(not(target_arch = "aarch64"), allow(dead_code))]
    pub gathered: *mut f32,
    pub parts: usize,
}
