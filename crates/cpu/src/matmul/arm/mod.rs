//! What the byte kernels of 64-bit ARM share: the ways to multiply bytes.
//!
//! `sdot` and `smmla` have no stable intrinsics. Each `asm!` names its own extension, so it inlines anywhere.
//! Those of the tiles are not `pure`, which keeps them in order: a tile has no register to spare.

pub mod codebooks;
pub mod counters;
pub mod in_order;
pub mod registers;
pub mod sme;
pub mod strips;

use crate::simd::{Dotprod, I8mm, Neon, Proof};
use std::arch::aarch64::*;
use std::arch::asm;

pub trait Products: Proof<Vectors = Neon> {
    /// Whether tiles multiply two rows by two tokens. If not, they use [`Products::by_word`].
    const PAIRS_ROWS: bool;

    /// Adds 16 products to `sum`, in any lanes.
    fn dot_words(self, _sum: int32x4_t, _weights: int8x16_t, _input: int8x16_t) -> int32x4_t {
        unreachable!("dot products fall back on `sdot`")
    }

    /// Adds `[a0·b0, a0·b1, a1·b0, a1·b1]`, from vectors with eight bytes of each of two rows or tokens.
    fn add_two_by_two(self, _sum: int32x4_t, _a: int8x16_t, _b: int8x16_t) -> int32x4_t {
        unreachable!("there is no such instruction")
    }

    /// Adds to each lane of `sum` the dot product of that word of `lanes` with one of `words`.
    fn by_word<const WORD: i32>(self, _sum: int32x4_t, _lanes: int8x16_t, _words: int8x16_t) -> int32x4_t {
        unreachable!("rows are paired")
    }
}

impl Products for Neon {
    const PAIRS_ROWS: bool = true;

    /// The input lies within ±127, so two products fit in 16 bits.
    #[inline(always)]
    fn dot_words(self, sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: the target has NEON.
        unsafe { vpadalq_s16(sum, vmlal_high_s8(vmull_s8(vget_low_s8(weights), vget_low_s8(input)), weights, input)) }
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
    fn by_word<const WORD: i32>(self, mut sum: int32x4_t, lanes: int8x16_t, words: int8x16_t) -> int32x4_t {
        // SAFETY: `self` proves the instruction, which touches only registers.
        unsafe {
            asm!(
                ".arch_extension dotprod",
                "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
                inout(vreg) sum, in(vreg) lanes, in(vreg) words, const WORD,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }
}

impl Products for I8mm {
    const PAIRS_ROWS: bool = true;

    #[inline(always)]
    fn add_two_by_two(self, mut sum: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
        // SAFETY: `self` proves the instruction, which touches only registers.
        unsafe {
            asm!(
                ".arch_extension i8mm",
                "smmla {:v}.4s, {:v}.16b, {:v}.16b",
                inout(vreg) sum, in(vreg) a, in(vreg) b,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }
}
