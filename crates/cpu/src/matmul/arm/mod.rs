//! What the byte kernels of 64-bit ARM share: the three ways to multiply bytes.
//!
//! `sdot` and `smmla` have no stable intrinsics. Each `asm!` names its own extension, so it inlines anywhere.
//! Those of the tiles are not `pure`, which keeps them in order: a tile has no register to spare.

pub mod counters;
pub mod registers;

use super::formats::Coding;
use crate::simd::{Dotprod, I8mm, Neon, Proof};
use std::arch::aarch64::*;
use std::arch::asm;

pub trait Products: Proof<Vectors = Neon> {
    /// Whether tiles multiply two rows by two tokens. If not, they use [`Products::by_word`].
    const PAIRS_ROWS: bool;
    const HAS_SDOT: bool = true;

    /// Adds 16 products to `sum`, in any lanes.
    fn dot_words(self, _sum: int32x4_t, _weights: int8x16_t, _input: int8x16_t) -> int32x4_t {
        unreachable!("dot products fall back on `sdot`")
    }

    /// A group's dot products, `[t0·r0, t0·r1, t1·r0, t1·r1]`, from vectors with eight bytes of two rows or tokens.
    fn two_by_two<C: Coding>(self, _weights: &[int8x16_t; 4], _input: &[int8x16_t; 4]) -> int32x4_t {
        unreachable!("there are faster instructions")
    }

    /// Adds the same for one vector of each to `sum`.
    fn add_two_by_two(self, _sum: int32x4_t, _weights: int8x16_t, _input: int8x16_t) -> int32x4_t {
        unreachable!("there is no such instruction")
    }

    /// Adds to each lane of `sum` the dot product of that word of `weights` with one word of `input`.
    fn by_word<const WORD: i32>(self, _sum: int32x4_t, _weights: int8x16_t, _input: int8x16_t) -> int32x4_t {
        unreachable!("rows are paired")
    }
}

impl Products for Neon {
    const HAS_SDOT: bool = false;
    const PAIRS_ROWS: bool = true;

    /// The input lies within ±127, so two products fit in 16 bits.
    #[inline(always)]
    fn dot_words(self, sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: the target has NEON.
        unsafe { vpadalq_s16(sum, vmlal_high_s8(vmull_s8(vget_low_s8(weights), vget_low_s8(input)), weights, input)) }
    }

    #[inline(always)]
    fn two_by_two<C: Coding>(self, weights: &[int8x16_t; 4], input: &[int8x16_t; 4]) -> int32x4_t {
        // SAFETY: the target has NEON.
        unsafe {
            let add_step = |[a, b, c, d]: [int16x8_t; 4], step: usize| {
                let (straight, x) = (weights[step], input[step]);
                let swapped = vextq_s8::<8>(straight, straight);
                let low = |sum, w| vmlal_s8(sum, vget_low_s8(w), vget_low_s8(x));
                [low(a, straight), low(b, swapped), vmlal_high_s8(c, swapped, x), vmlal_high_s8(d, straight, x)]
            };
            let mut narrow = add_step(add_step([vdupq_n_s16(0); 4], 0), 1);
            if C::OFFSET.is_some() {
                // Half a group of narrow codes fits in 16 bits.
                if C::GROUP == 32 {
                    narrow = add_step(add_step(narrow, 2), 3);
                }
                return vpaddlq_s16(vpaddq_s16(vpaddq_s16(narrow[0], narrow[1]), vpaddq_s16(narrow[2], narrow[3])));
            }
            let mut wide =
                [vpaddlq_s16(narrow[0]), vpaddlq_s16(narrow[1]), vpaddlq_s16(narrow[2]), vpaddlq_s16(narrow[3])];
            if C::GROUP == 32 {
                narrow = add_step(add_step([vdupq_n_s16(0); 4], 2), 3);
                for i in 0..4 {
                    wide[i] = vpadalq_s16(wide[i], narrow[i]);
                }
            }
            vpaddq_s32(vpaddq_s32(wide[0], wide[1]), vpaddq_s32(wide[2], wide[3]))
        }
    }
}

impl Products for Dotprod {
    const PAIRS_ROWS: bool = false;

    #[inline(always)]
    fn dot_words(self, mut sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: `self` proves the instruction, which touches only registers.
        unsafe {
            asm!(
                ".arch_extension dotprod",
                "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                inout(vreg) sum, in(vreg) weights, in(vreg) input,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sum
    }

    #[inline(always)]
    fn by_word<const WORD: i32>(self, mut sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: `self` proves the instruction, which touches only registers.
        unsafe {
            asm!(
                ".arch_extension dotprod",
                "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
                inout(vreg) sum, in(vreg) weights, in(vreg) input, const WORD,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }
}

impl Products for I8mm {
    const PAIRS_ROWS: bool = true;

    #[inline(always)]
    fn add_two_by_two(self, mut sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: `self` proves the instruction, which touches only registers.
        unsafe {
            asm!(
                ".arch_extension i8mm",
                "smmla {:v}.4s, {:v}.16b, {:v}.16b",
                inout(vreg) sum, in(vreg) input, in(vreg) weights,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }
}
