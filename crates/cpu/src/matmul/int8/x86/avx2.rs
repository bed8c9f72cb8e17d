//! Byte products through `vpmaddubsw`, which adds neighbouring products in 16 bits and saturates.
//!
//! Narrow codes cannot saturate it, and a whole group's sum fits in 16 bits once the offset is cancelled, so the
//! additions may wrap on the way. Signed codes give their sign to the input, and are widened after every step.

use super::add_scaled;
use super::quantize::quantize;
use crate::Isa;
use crate::matmul::int8::engine::{Engine, Tile, offset};
use crate::matmul::int8::formats::{Coding, PART, SPAN};
use crate::matmul::int8::input::Span;
use crate::matmul::int8::panel::{CODE_WORDS, span_words};
use crate::simd::{Avx2, F32x8, Simd};
use std::arch::asm;
use std::arch::x86_64::*;

const ROWS: usize = 16;

impl Engine for Avx2 {
    type Bytes = Avx2;
    const PANEL_ROWS: usize = ROWS;
    const SIGNED_OFFSET: i32 = 0;

    fn of(isa: Isa) -> Avx2 {
        let Isa::Avx2(token) = isa else { unreachable!("the kernels were chosen for this instruction set") };
        token
    }

    #[inline(always)]
    fn bytes(self) -> Avx2 {
        self
    }

    fn quantize<C: Coding>(self, values: &[f32], span: &mut Span) {
        // SAFETY: the token proves the instructions.
        self.enable(
            #[inline(always)]
            || unsafe { quantize::<C, true>(values, offset::<Self, C>(), span) },
        );
    }

    #[inline(always)]
    fn prepare<C: Coding>(self, codes: __m256i) -> __m256i {
        codes
    }

    #[inline(always)]
    fn dot<C: Coding>(self, codes: __m256i, input: __m256i, factors: &[f32], sum: F32x8) -> F32x8 {
        // SAFETY: the token proves the instructions.
        unsafe { F32x8(add_scaled::<C>(widen(pair_products::<C>(codes, input)), factors, sum.0)) }
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, operands: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and the token proves the instructions.
        unsafe { tile::<C, TOKENS>(operands, sums.cast()) }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn pair_products<C: Coding>(codes: __m256i, input: __m256i) -> __m256i {
    match C::OFFSET {
        Some(_) => _mm256_maddubs_epi16(codes, input),
        None => _mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(input, codes)),
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn widen(pairs: __m256i) -> __m256i {
    _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))
}

/// Stops the compiler from regrouping a chain of additions into a tree, for which there are too few registers.
#[inline]
#[target_feature(enable = "avx2")]
fn settled(mut sum: __m256i) -> __m256i {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {} */", inout(ymm_reg) sum, options(nostack, preserves_flags)) };
    sum
}

/// The integer sums take the registers, so the `f32` sums stay in memory.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, sums: *mut [[__m256; 2]; TOKENS]) {
    let Tile { mut panel, mut input, input_stride, mut parts } = tile;
    while parts > 0 {
        for group in 0..parts.min(SPAN / PART) * C::RUNS {
            let (run, lane) = (group / 8, group % 8);
            // SAFETY: the panel and the input have this group, as `Engine::tile`'s caller promises.
            unsafe {
                let input = &*input.cast::<[Span; TOKENS]>();
                let weights = panel.add(group * C::GROUP / 4 * ROWS).cast::<[__m256i; 2]>();
                let mut totals = [[_mm256_setzero_si256(); 2]; TOKENS];
                for step in 0..C::GROUP / 4 {
                    let weights = *weights.add(step);
                    for (totals, input) in totals.iter_mut().zip(input) {
                        let four = input.codes.as_ptr().add(group * C::GROUP + 4 * step).cast::<i32>();
                        let four = _mm256_set1_epi32(*four);
                        if step == 0 && C::OFFSET.is_some_and(|offset| offset != 0) {
                            *totals = [_mm256_set1_epi32(input.runs.get_unchecked(run).starts[lane]); 2];
                        }
                        for (total, weights) in totals.iter_mut().zip(weights) {
                            let pairs = pair_products::<C>(weights, four);
                            *total = settled(match C::OFFSET {
                                Some(_) => _mm256_add_epi16(*total, pairs),
                                None => _mm256_add_epi32(*total, widen(pairs)),
                            });
                        }
                    }
                }
                let factors = panel.add((CODE_WORDS + 16 * run + lane) * ROWS).cast::<[__m256; 2]>();
                for token in 0..TOKENS {
                    let input = input[token].runs.get_unchecked(run);
                    for half in 0..2 {
                        let total = if C::OFFSET.is_some() { widen(totals[token][half]) } else { totals[token][half] };
                        let scale = _mm256_mul_ps((*factors)[half], _mm256_set1_ps(input.scales[lane]));
                        let mut sum = _mm256_fmadd_ps(_mm256_cvtepi32_ps(total), scale, (*sums)[token][half]);
                        if C::BIASED {
                            sum = _mm256_fmadd_ps((*factors.add(8))[half], _mm256_set1_ps(input.sums[lane]), sum);
                        }
                        (*sums)[token][half] = sum;
                    }
                }
            }
        }
        panel = panel.wrapping_add(span_words::<C>() * ROWS);
        input = input.wrapping_add(input_stride);
        parts = parts.saturating_sub(SPAN / PART);
    }
}
