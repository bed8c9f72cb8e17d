//! Folded scales with `vpdpbusd`.

use crate::matmul::int8::spanwise::{Folding, Step, Sums, Tiling, VECTORS};
use crate::simd::{Avx512, F32x16};
use bytemuck::cast;
use std::arch::x86_64::*;

// The token proves the instructions, so the blocks that take no pointer are sound.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Tiling for Avx512 {
    type Ints = __m512i;

    #[inline(always)]
    fn splat_int(self, value: i32) -> __m512i {
        unsafe { _mm512_set1_epi32(value) }
    }

    #[inline(always)]
    fn to_floats(self, [first, second]: Sums<Self>) -> [F32x16; 2] {
        unsafe { [F32x16(_mm512_cvtepi32_ps(first)), F32x16(_mm512_cvtepi32_ps(second))] }
    }
}

// As above.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Folding for Avx512 {
    #[inline(always)]
    fn sum_ints(self, ints: __m512i) -> i32 {
        unsafe { _mm512_reduce_add_epi32(ints) }
    }

    #[inline(always)]
    fn round(self, values: &[f32; 16], factor: f32, totals: &mut __m512i) -> [i8; 16] {
        unsafe {
            let codes = _mm512_cvtps_epi32(_mm512_mul_ps(cast(*values), _mm512_set1_ps(factor)));
            *totals = _mm512_add_epi32(*totals, codes);
            cast(_mm512_cvtepi32_epi8(codes))
        }
    }

    #[inline(always)]
    fn low_halves(self, bits: F32x16) -> __m512i {
        unsafe { _mm512_shufflehi_epi16::<0xA0>(_mm512_shufflelo_epi16::<0xA0>(cast(bits.0))) }
    }

    #[inline(always)]
    fn remap<const SIGNED: bool>(self, codes: F32x16, [factor, addend]: [__m512i; 2]) -> F32x16 {
        unsafe {
            let (codes, low_bytes) = (cast(codes.0), _mm512_set1_epi16(0xFF));
            let even = _mm512_add_epi16(_mm512_mullo_epi16(_mm512_and_si512(codes, low_bytes), factor), addend);
            let odd = _mm512_add_epi16(_mm512_mullo_epi16(_mm512_srli_epi16::<8>(codes), factor), addend);
            F32x16(cast(_mm512_or_si512(_mm512_srli_epi16::<8>(even), _mm512_andnot_si512(low_bytes, odd))))
        }
    }

    #[inline(always)]
    unsafe fn step<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Self>; VECTORS]; PAIRS],
        weights: &mut *const __m512i,
        input: &mut *const Step,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            step::<PAIRS, false>(sums, *weights, &**input);
            (*weights, *input) = (weights.add(2 * VECTORS), input.add(1));
        }
    }
}

/// # Safety
/// As for [`Folding::step`], and the caller has AVX-512 VNNI.
#[inline(always)]
pub unsafe fn step<const PAIRS: usize, const SHORTS: bool>(
    sums: &mut [[Sums<Avx512>; VECTORS]; PAIRS],
    weights: *const __m512i,
    input: &Step,
) {
    // SAFETY: the caller's promise.
    unsafe {
        for word in 0..2 {
            let weights = *weights.add(word * VECTORS).cast::<[__m512i; VECTORS]>();
            for token in 0..2 * PAIRS {
                let codes = _mm512_set1_epi32(input[token].as_ptr().cast::<i32>().add(word).read_unaligned());
                for v in 0..VECTORS {
                    let sum = &mut sums[token / 2][v][token % 2];
                    *sum = match SHORTS {
                        true => _mm512_dpwssd_epi32(*sum, weights[v], codes),
                        false => _mm512_dpbusd_epi32(*sum, weights[v], codes),
                    };
                }
            }
        }
    }
}
