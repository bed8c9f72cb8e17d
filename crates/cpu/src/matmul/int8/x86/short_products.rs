//! The instructions that multiply 16-bit integers.

use super::avx2::settled;
use super::folding::step;
use super::shorts::ShortProducts;
use crate::matmul::int8::spanwise::{Step, Sums, Tiling, VECTORS};
use crate::simd::{Avx2, Avx512, F32x8, F32x16};
use bytemuck::cast;
use std::arch::x86_64::*;

impl ShortProducts for Avx512 {
    #[inline(always)]
    fn pack(self, first: F32x16, second: F32x16) -> F32x16 {
        // SAFETY: the token proves the instructions.
        F32x16(cast(unsafe { _mm512_packs_epi32(_mm512_cvtps_epi32(first.0), _mm512_cvtps_epi32(second.0)) }))
    }

    #[inline(always)]
    unsafe fn add_steps<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Self>; VECTORS]; PAIRS],
        mut weights: *const __m512i,
        steps: &[Step],
    ) {
        for input in steps {
            // SAFETY: the caller's promise, and the token proves the instructions.
            unsafe { step::<PAIRS, true>(sums, weights, input) };
            weights = weights.wrapping_add(2 * VECTORS);
        }
    }
}

// The token proves the instructions.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Tiling for Avx2 {
    type Ints = __m256i;

    #[inline(always)]
    fn splat_int(self, value: i32) -> __m256i {
        unsafe { _mm256_set1_epi32(value) }
    }

    #[inline(always)]
    fn to_floats(self, [first, second]: Sums<Self>) -> [F32x8; 2] {
        unsafe { [F32x8(_mm256_cvtepi32_ps(first)), F32x8(_mm256_cvtepi32_ps(second))] }
    }
}

impl ShortProducts for Avx2 {
    #[inline(always)]
    fn pack(self, first: F32x8, second: F32x8) -> F32x8 {
        // SAFETY: the token proves the instructions.
        F32x8(cast(unsafe { _mm256_packs_epi32(_mm256_cvtps_epi32(first.0), _mm256_cvtps_epi32(second.0)) }))
    }

    /// The registers hold half of a tile's sums, so the steps run once for each half.
    #[inline(always)]
    unsafe fn add_steps<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Self>; VECTORS]; PAIRS],
        weights: *const __m256i,
        steps: &[Step],
    ) {
        for first in [0, 2] {
            // SAFETY: the caller's promise, and the token proves the instructions.
            let half = unsafe { two_vectors::<PAIRS>(weights.add(first), steps) };
            for pair in 0..PAIRS {
                sums[pair][first..first + 2].copy_from_slice(&half[pair]);
            }
        }
    }
}

/// Inlined, it would share the registers with the caller's values, and spill its sums.
///
/// # Safety
/// `weights` has two vectors at every [`VECTORS`], for each word of the steps.
#[inline(never)]
#[target_feature(enable = "avx2")]
unsafe fn two_vectors<const PAIRS: usize>(mut weights: *const __m256i, steps: &[Step]) -> [[Sums<Avx2>; 2]; PAIRS] {
    let mut sums = [[[_mm256_setzero_si256(); 2]; 2]; PAIRS];
    for input in steps {
        for word in 0..2 {
            // SAFETY: the caller's promise.
            let rows = unsafe { *weights.cast::<[__m256i; 2]>() };
            weights = weights.wrapping_add(VECTORS);
            for token in 0..2 * PAIRS {
                // SAFETY: a token has two words in a step. One that is read alone is broadcast by the load itself.
                let codes =
                    _mm256_set1_epi32(unsafe { input[token].as_ptr().cast::<i32>().add(word).read_unaligned() });
                for v in 0..2 {
                    let sum = &mut sums[token / 2][v][token % 2];
                    *sum = settled(_mm256_add_epi32(*sum, _mm256_madd_epi16(rows[v], codes)));
                }
            }
        }
    }
    sums
}
