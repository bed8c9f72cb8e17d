//! The byte engines of 64-bit ARM. They differ only in their [`Products`].

mod folding;
mod gather;
mod products;
mod quantize;
mod tiles;

use super::engine::{Engine, Tile};
use super::formats::Coding;
use super::input::{QUAD, Span};
use crate::Isa;
use crate::simd::{F32x4, F32x8, MAX_LANES, Neon, Simd};
use bytemuck::cast;
use products::Products;
use std::arch::aarch64::*;

const ROWS: usize = 8;

type Codes = [uint8x16_t; 2];

// The target has NEON, so the blocks that take no pointer are sound.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<P: Products> Engine for P {
    type Floats = Neon;
    type Bytes = Neon;
    type Base = P::Base;
    const PANEL_ROWS: usize = ROWS;
    const SIGNED_OFFSET: i32 = 0;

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

    fn quantize<C: Coding>(self, values: &[f32], span: &mut Span) {
        unsafe { quantize::quantize::<C>(values, span) }
    }

    #[inline(always)]
    fn dot<C: Coding>(self, weights: &[Codes; 4], input: &Span, quad: usize) -> Codes {
        let (w, x): ([int8x16_t; 8], [int8x16_t; 8]) = (cast(*weights), cast(input.codes.as_chunks::<QUAD>().0[quad]));
        unsafe {
            let zero = vdupq_n_s32(0);
            let totals = |a, b, c, d| vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d));
            // Clearing a register for each group would be a tenth of the work. So a sum starts from the group's first
            // codes, whose register is free from here on, and the input's `starts` cancels them.
            let half = |i: usize| self.dot_onto_input(w[i], x[i]);
            let part = |i: usize| self.dot_words(half(2 * i), w[2 * i + 1], x[2 * i + 1]);
            cast(match C::GROUP {
                16 => [totals(half(0), half(1), half(2), half(3)), totals(half(4), half(5), half(6), half(7))],
                _ => [totals(part(0), part(1), part(2), part(3)), zero],
            })
        }
    }

    #[inline(always)]
    fn finish<C: Coding>(self, [first, second]: [Codes; 2], starts: &[i32; 8]) -> F32x8 {
        let totals: [int32x4_t; 2] = cast(if C::GROUP == 16 { first } else { [first[0], second[0]] });
        let starts: [int32x4_t; 2] = cast(*starts);
        F32x8::from_i32(unsafe { [vaddq_s32(totals[0], starts[0]), vaddq_s32(totals[1], starts[1])] })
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
