//! Folded scales with `sdot` or `smmla`.

use super::products::{Products, WholeBytes};
use super::quantize::round;
use super::registers::{load_v0_to_v3, load_v4_to_v6};
use super::zip_halves;
use crate::matmul::int8::spanwise::{Folding, Step, Sums, Tiling, VECTORS};
use crate::simd::F32x4;
use bytemuck::cast;
use std::arch::aarch64::*;

// The target has NEON, so the blocks that take no pointer are sound.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<P: Products + WholeBytes> Tiling for P {
    type Ints = int32x4_t;

    #[inline(always)]
    fn splat_int(self, value: i32) -> int32x4_t {
        unsafe { vdupq_n_s32(value) }
    }

    #[inline(always)]
    fn to_floats(self, sums: Sums<Self>) -> [F32x4; 2] {
        let [first, second] = if P::PAIRS_ROWS { zip_halves(sums[0], sums[1]) } else { sums };
        unsafe { [F32x4(vcvtq_f32_s32(first)), F32x4(vcvtq_f32_s32(second))] }
    }
}

// As above.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<P: Products + WholeBytes> Folding for P {
    #[inline(always)]
    fn sum_ints(self, ints: int32x4_t) -> i32 {
        unsafe { vaddvq_s32(ints) }
    }

    #[inline(always)]
    fn round(self, values: &[f32; 16], factor: f32, _totals: &mut int32x4_t) -> [i8; 16] {
        cast(unsafe { round(values, factor) })
    }

    #[inline(always)]
    fn low_halves(self, bits: F32x4) -> int32x4_t {
        cast(unsafe { vtrn1q_u16(cast(bits.0), cast(bits.0)) })
    }

    #[inline(always)]
    fn remap<const SIGNED: bool>(self, codes: F32x4, [factor, addend]: [int32x4_t; 2]) -> F32x4 {
        unsafe {
            let codes = veorq_u16(cast(codes.0), vdupq_n_u16(if SIGNED { 0x8080 } else { 0 }));
            let map = |codes| cast(vmlaq_u16(cast(addend), codes, cast(factor)));
            F32x4(cast(vtrn2q_u8(map(vandq_u16(codes, vdupq_n_u16(0xFF))), map(vshrq_n_u16::<8>(codes)))))
        }
    }

    #[inline(always)]
    fn arrange_step(self, [first, second]: [F32x4; 2]) -> [F32x4; 2] {
        match P::PAIRS_ROWS {
            true => unsafe { [F32x4(vzip1q_f32(first.0, second.0)), F32x4(vzip2q_f32(first.0, second.0))] },
            false => [first, second],
        }
    }

    #[inline(always)]
    unsafe fn step<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Self>; VECTORS]; PAIRS],
        weights: &mut *const int32x4_t,
        input: &mut *const Step,
    ) {
        // SAFETY: a step is three vectors.
        let pairs = unsafe { load_v4_to_v6(input) };
        for word in 0..2 {
            // SAFETY: the caller's promise.
            let weights = unsafe { load_v0_to_v3(weights) };
            for v in 0..VECTORS {
                for pair in 0..PAIRS {
                    let (sums, w, x) = (&mut sums[pair][v], weights[v], pairs[pair]);
                    match word {
                        _ if P::PAIRS_ROWS => sums[word] = self.add_two_by_two(sums[word], w, x),
                        0 => *sums = [self.by_word::<0>(sums[0], w, x), self.by_word::<2>(sums[1], w, x)],
                        _ => *sums = [self.by_word::<1>(sums[0], w, x), self.by_word::<3>(sums[1], w, x)],
                    }
                }
            }
        }
    }
}
