//! The byte engines of x86-64.

mod avx2;
mod quantize;
mod vnni;

use super::formats::Coding;
use std::arch::x86_64::*;

/// Adds the eight partial sums of a part to `sum`, each times the factor of its group.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn add_scaled<C: Coding>(partial: __m256i, factors: &[f32], sum: __m256) -> __m256 {
    let first = _mm256_set1_ps(factors[0]);
    let factors = if C::GROUP == 16 { _mm256_blend_ps::<0xF0>(first, _mm256_set1_ps(factors[1])) } else { first };
    _mm256_fmadd_ps(_mm256_cvtepi32_ps(partial), factors, sum)
}
