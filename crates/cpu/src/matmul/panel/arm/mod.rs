//! Panels on 64-bit ARM cores without `sdot`. The others have [strips](crate::matmul::arm::strips).

mod gather;
mod tile;

use super::microkernel::{Microkernel, Square, Tile};
use crate::Isa;
use crate::matmul::arm::registers::zip_halves;
use crate::matmul::formats::Coding;
use crate::matmul::input::{Grid, Superblock, arm::quantize};
use crate::simd::Neon;
use bytemuck::cast;
use std::arch::aarch64::*;

const ROWS: usize = 8;

impl Microkernel for Neon {
    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
        quantize::<C>(isa, values, grid, superblock);
    }

    /// The offset is taken off here, once, so that tiles start their sums from zero.
    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut Square<Self>) {
        for row in &mut square[..4] {
            // SAFETY: the target has NEON.
            row.0 = unsafe { cast(vsubq_s8(cast(row.0), vdupq_n_s8(C::OFFSET.unwrap_or(0) as i8))) };
        }
        let (upper, lower) = (zip_halves(square[0].0, square[1].0), zip_halves(square[2].0, square[3].0));
        (square[0].0, square[1].0, square[2].0, square[3].0) = (upper[0], lower[0], upper[1], lower[1]);
    }

    #[inline(always)]
    unsafe fn gather<C: Coding>(self, tile: Tile) {
        // SAFETY: the caller's promise.
        unsafe { gather::gather::<C>(tile) }
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, tile: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { tile::tile::<C, TOKENS>(tile, &mut *sums.cast()) }
    }
}
