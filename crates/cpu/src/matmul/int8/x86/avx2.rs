//! Byte products through `vpmaddubsw`, which adds neighbouring products in 16 bits and saturates.
//!
//! Narrow codes cannot saturate it, and a whole group's sum fits in 16 bits once the offset is cancelled, so the
//! additions may wrap on the way. Signed codes give their sign to the input, and are widened after every step.

use super::dots::{self, Dots};
use super::quantize::quantize;
use super::{by_group, for_each_word, group_offset, interleave, quad_codes, word_offset};
use crate::Isa;
use crate::matmul::int8::Block;
use crate::matmul::int8::engine::{Engine, TILE_TOKENS, Tile};
use crate::matmul::int8::formats::{Coding, Format, PART, SPAN};
use crate::matmul::int8::grid::Grid;
use crate::matmul::int8::input::{Quantizer, Span};
use crate::matmul::int8::panel::span_words;
use crate::matmul::int8::stage::CODE_WORDS;
use crate::simd::{Avx2, Avx512, F32x8, Simd};
use bytemuck::cast;
use std::arch::asm;
use std::arch::x86_64::*;

const ROWS: usize = 16;

/// How far the codes that are multiplied lie above their values.
#[inline(always)]
fn offset<C: Coding>() -> i32 {
    C::OFFSET.unwrap_or(0)
}

impl Engine for Avx2 {
    type Floats = Avx2;
    type Bytes = Avx2;
    type Base = Avx2;
    const PANEL_ROWS: usize = ROWS;

    fn of(isa: Isa) -> Avx2 {
        let Isa::Avx2(token) = isa else { unreachable!("the kernels were chosen for this instruction set") };
        token
    }

    #[inline(always)]
    fn floats(self) -> Avx2 {
        self
    }

    #[inline(always)]
    fn bytes(self) -> Avx2 {
        self
    }

    fn quantize<C: Coding>(self, values: &[f32], grid: Grid, span: &mut Span) {
        // SAFETY: the token proves the instructions.
        self.enable(
            #[inline(always)]
            || unsafe { quantize::<C, false>(values, grid, offset::<C>(), span) },
        );
    }

    #[inline(always)]
    fn dot_rows<F: Format, const TOKENS: usize>(self, block: &Block) {
        dots::dot_rows::<Self, F, TOKENS>(self, block);
    }

    fn dot_quantizer<F: Format>() -> Option<Quantizer> {
        dots::quantizer::<Self, F>()
    }

    #[inline(always)]
    fn tile_tokens<C: Coding>() -> usize {
        // Signed codes need registers for their magnitudes too.
        if C::OFFSET.is_some() { TILE_TOKENS } else { 4 }
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, operands: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and the token proves the instructions.
        unsafe { tile::<C, TOKENS>(operands, sums.cast()) }
    }
}

impl Dots for Avx2 {
    #[inline(always)]
    fn wide(self) -> Option<Avx512> {
        None
    }

    #[inline(always)]
    fn interleave<C: Coding>(self, parts: [__m256i; 4]) -> [__m256i; 4] {
        // SAFETY: the token proves the instructions.
        unsafe { interleave(parts) }
    }

    #[inline(always)]
    fn dot<C: Coding>(self, weights: &[__m256i; 4], input: &Span, quad: usize) -> __m256i {
        let input = quad_codes(input, quad);
        // SAFETY: the token proves the instructions.
        unsafe {
            let [a, b, c, d] = [
                products::<C>(weights[0], input[0]),
                products::<C>(weights[1], input[1]),
                products::<C>(weights[2], input[2]),
                products::<C>(weights[3], input[3]),
            ];
            add::<C>(add::<C>(a, b), add::<C>(c, d))
        }
    }

    #[inline(always)]
    fn finish<C: Coding>(self, halves: [__m256i; 2], starts: &[i32; 8]) -> F32x8 {
        // SAFETY: the token proves the instructions.
        unsafe { finish::<C>(by_group::<C>(halves, |a, b| add::<C>(a, b)), starts) }
    }
}

/// The dot products of a run's groups, from the sums of their [`products`].
#[inline]
#[target_feature(enable = "avx2")]
pub fn finish<C: Coding>(totals: __m256i, starts: &[i32; 8]) -> F32x8 {
    F32x8(to_f32::<C>(if offset::<C>() == 0 { totals } else { add::<C>(totals, cast(*starts)) }))
}

/// Each word's products: as two `i16` for narrow codes, and otherwise as one `i32`.
#[inline]
#[target_feature(enable = "avx2")]
pub fn products<C: Coding>(codes: __m256i, input: __m256i) -> __m256i {
    match C::OFFSET {
        Some(_) => _mm256_maddubs_epi16(codes, input),
        None => widen(_mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(input, codes))),
    }
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn add<C: Coding>(a: __m256i, b: __m256i) -> __m256i {
    if C::OFFSET.is_some() { _mm256_add_epi16(a, b) } else { _mm256_add_epi32(a, b) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn to_f32<C: Coding>(totals: __m256i) -> __m256 {
    _mm256_cvtepi32_ps(if C::OFFSET.is_some() { widen(totals) } else { totals })
}

#[inline]
#[target_feature(enable = "avx2")]
fn widen(pairs: __m256i) -> __m256i {
    _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))
}

/// Stops the compiler from regrouping a chain of additions into a tree, for which there are too few registers.
#[inline]
#[target_feature(enable = "avx2")]
pub fn settled(mut sum: __m256i) -> __m256i {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {} */", inout(ymm_reg) sum, options(nostack, preserves_flags)) };
    sum
}

/// The integer sums take the registers, so the `f32` sums stay in memory.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, sums: *mut [[__m256; 2]; TOKENS]) {
    let Tile { mut panel, mut input, input_stride, mut parts, .. } = tile;
    while parts > 0 {
        for group in 0..parts.min(SPAN / PART) * C::RUNS {
            let (run, lane) = (group / 8, group % 8);
            // SAFETY: the panel and the input have this group, as `Engine::tile`'s caller promises.
            unsafe {
                let input = &*input.cast::<[Span; TOKENS]>();
                let weights = panel.add(group * C::GROUP / 4 * ROWS).cast::<[__m256i; 2]>();
                let mut totals = [[_mm256_setzero_si256(); 2]; TOKENS];
                let codes = input.as_ptr().byte_add(group_offset::<C>(group));
                for_each_word!(word in C => {
                    let weights = *weights.add(word);
                    for (token, totals) in totals.iter_mut().enumerate() {
                        let four = _mm256_set1_epi32(*codes.add(token).byte_add(word_offset::<C, false>(word)).cast());
                        if word == 0 && offset::<C>() != 0 {
                            *totals = [_mm256_set1_epi32(input[token].runs.get_unchecked(run).starts[lane]); 2];
                        }
                        totals[0] = settled(add::<C>(totals[0], products::<C>(weights[0], four)));
                        totals[1] = settled(add::<C>(totals[1], products::<C>(weights[1], four)));
                    }
                });
                let factors = panel.add((CODE_WORDS + 16 * run + lane) * ROWS).cast::<[__m256; 2]>();
                for token in 0..TOKENS {
                    let input = input[token].runs.get_unchecked(run);
                    for half in 0..2 {
                        let scale = _mm256_mul_ps((*factors)[half], _mm256_set1_ps(input.scales[lane]));
                        let mut sum = _mm256_fmadd_ps(to_f32::<C>(totals[token][half]), scale, (*sums)[token][half]);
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
