//! The byte engines of 64-bit ARM. They differ only in their [`Products`].

mod byte_blocks;
mod counters;
mod dot;
mod gather;
mod products;
mod quantize;
mod registers;
mod tiles;

use super::Block;
use super::engine::{Engine, Tile};
use super::formats::{Coding, Format};
use super::grid::Grid;
use super::input::Span;
use crate::Isa;
use crate::simd::{F32x4, MAX_LANES, Neon, Simd};
use bytemuck::cast;
use products::Products;
use std::arch::aarch64::*;

const ROWS: usize = 8;

// The target has NEON, so the blocks that take no pointer are sound.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<P: Products> Engine for P {
    type Floats = Neon;
    type Bytes = Neon;
    type Base = P::Base;
    const PANEL_ROWS: usize = ROWS;

    fn of(isa: Isa) -> P {
        P::find(isa).expect("the kernels were chosen for this instruction set")
    }

    #[inline(always)]
    fn floats(self) -> Neon {
        Neon
    }

    #[inline(always)]
    fn bytes(self) -> Neon {
        Neon
    }

    fn quantize<C: Coding>(self, values: &[f32], grid: Grid, span: &mut Span) {
        unsafe { quantize::quantize::<C>(values, grid, span) }
    }

    #[inline(always)]
    fn dot_rows<F: Format, const TOKENS: usize>(self, block: &Block) {
        // Cores without `sdot` follow few streams. The more there is to unpack, the fewer rows have registers.
        if const { TOKENS > 1 || !P::HAS_SDOT || !(F::IS_BYTE_BLOCKS || F::PLANES[0].is_some()) } {
            dot::rows::<P, F, 1, TOKENS>(self, block);
        } else if const { F::PLANES[1].is_some() || F::Coding::GROUP < 32 } {
            dot::rows::<P, F, 2, 1>(self, block);
        } else {
            dot::rows::<P, F, 4, 1>(self, block);
        }
    }

    /// The offset is taken off here, once, so that tiles start their sums from zero.
    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut [F32x4; MAX_LANES]) {
        for row in &mut square[..4] {
            row.0 = unsafe { cast(vsubq_s8(cast(row.0), vdupq_n_s8(C::OFFSET.unwrap_or(0) as i8))) };
        }
        if P::PAIRS_ROWS {
            let (upper, lower) = (zip_halves(square[0].0, square[1].0), zip_halves(square[2].0, square[3].0));
            (square[0].0, square[1].0, square[2].0, square[3].0) = (upper[0], lower[0], upper[1], lower[1]);
        } else {
            Neon.transpose(square);
        }
    }

    #[inline(always)]
    unsafe fn gather<C: Coding>(self, tile: Tile) {
        // SAFETY: the caller's promise.
        unsafe { gather::gather::<C>(tile) }
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, tile: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { tiles::tile::<P, C, TOKENS>(self, tile, &mut *sums.cast()) }
    }
}

/// The low halves of two vectors, and their high halves.
#[inline(always)]
fn zip_halves<T: bytemuck::Pod>(a: T, b: T) -> [T; 2] {
    // SAFETY: the target has NEON.
    unsafe { cast([vzip1q_u64(cast(a), cast(b)), vzip2q_u64(cast(a), cast(b))]) }
}
