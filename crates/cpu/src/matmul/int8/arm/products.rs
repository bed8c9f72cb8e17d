//! The three ways to multiply bytes.
//!
//! `sdot` and `smmla` have no stable intrinsics. Each `asm!` names its own extension, so it inlines anywhere.
//! Those of the tiles are not `pure`, which keeps them in order: a tile has no register to spare.

use crate::Isa;
use crate::matmul::int8::formats::Coding;
use crate::simd::{Dotprod, F32x4, I8mm, Neon};
use std::arch::aarch64::*;
use std::arch::asm;

pub trait Products: Copy + Send + Sync {
    type Base: Products;
    /// Whether tiles multiply two rows by two tokens. If not, they use [`Products::by_word`].
    const PAIRS_ROWS: bool;
    const HAS_SDOT: bool = true;

    fn find(isa: Isa) -> Option<Self>;

    /// Adds 16 products to `sum`, in any lanes.
    fn dot_words(self, sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t;

    /// Adds the products of the first or last four of a span's blocks to a vector each, and gives their scales.
    ///
    /// # Safety
    /// The span is eight blocks of an `f16` and 32 bytes. `cursor` is its start, or where the first four left it.
    /// The last four leave it at the span's end.
    unsafe fn dot_byte_blocks(
        self,
        _sums: &mut [int32x4_t; 4],
        _cursor: &mut *const u8,
        _quad: usize,
        _input: &[int8x16_t; 8],
    ) -> F32x4 {
        unreachable!("there is no such instruction")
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
    type Base = Neon;
    const HAS_SDOT: bool = false;
    const PAIRS_ROWS: bool = true;

    fn find(_: Isa) -> Option<Neon> {
        Some(Neon)
    }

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
            let mut short = add_step(add_step([vdupq_n_s16(0); 4], 0), 1);
            if C::OFFSET.is_some() {
                // Half a group of narrow codes fits in 16 bits.
                if C::GROUP == 32 {
                    short = add_step(add_step(short, 2), 3);
                }
                return vpaddlq_s16(vpaddq_s16(vpaddq_s16(short[0], short[1]), vpaddq_s16(short[2], short[3])));
            }
            let mut long = [vpaddlq_s16(short[0]), vpaddlq_s16(short[1]), vpaddlq_s16(short[2]), vpaddlq_s16(short[3])];
            if C::GROUP == 32 {
                short = add_step(add_step([vdupq_n_s16(0); 4], 2), 3);
                for i in 0..4 {
                    long[i] = vpadalq_s16(long[i], short[i]);
                }
            }
            vpaddq_s32(vpaddq_s32(long[0], long[1]), vpaddq_s32(long[2], long[3]))
        }
    }
}

impl Products for Dotprod {
    type Base = Dotprod;
    const PAIRS_ROWS: bool = false;

    fn find(isa: Isa) -> Option<Dotprod> {
        match isa {
            Isa::Dotprod(token) => Some(token),
            Isa::I8mm(token) => Some(token.dotprod()),
            _ => None,
        }
    }

    #[inline(always)]
    fn dot_words(self, mut sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: the token proves the instruction, which touches only registers.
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
    unsafe fn dot_byte_blocks(
        self,
        sums: &mut [int32x4_t; 4],
        cursor: &mut *const u8,
        quad: usize,
        input: &[int8x16_t; 8],
    ) -> F32x4 {
        // SAFETY: the caller's promise, and the token proves the instruction.
        unsafe { super::byte_blocks::dot(sums, cursor, quad, input) }
    }

    #[inline(always)]
    fn by_word<const WORD: i32>(self, mut sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: the token proves the instruction, which touches only registers.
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
    type Base = Dotprod;
    const PAIRS_ROWS: bool = true;

    fn find(isa: Isa) -> Option<I8mm> {
        if let Isa::I8mm(token) = isa { Some(token) } else { None }
    }

    #[inline(always)]
    fn dot_words(self, sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        self.dotprod().dot_words(sum, weights, input)
    }

    #[inline(always)]
    fn add_two_by_two(self, mut sum: int32x4_t, weights: int8x16_t, input: int8x16_t) -> int32x4_t {
        // SAFETY: the token proves the instruction, which touches only registers.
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
