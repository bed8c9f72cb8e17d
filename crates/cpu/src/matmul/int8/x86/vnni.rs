//! Byte products through AVX-512's `vpdpbusd`, which wants unsigned weights.

use super::dots::{self, Dots};
use super::quantize::quantize;
use super::{by_group, for_each_word, group_offset, interleave, order_words, quad_codes, word_offset};
use crate::Isa;
use crate::matmul::int8::Block;
use crate::matmul::int8::engine::{Engine, Tile};
use crate::matmul::int8::formats::{Coding, Format, PART, SPAN};
use crate::matmul::int8::grid::Grid;
use crate::matmul::int8::input::{Quantizer, Span};
use crate::matmul::int8::panel::span_words;
use crate::matmul::int8::stage::CODE_WORDS;
use crate::simd::{Avx512, F32x8, Simd};
use bytemuck::cast;
use std::arch::asm;
use std::arch::x86_64::*;

const ROWS: usize = 32;
/// What `prepare` adds to signed codes, to make them unsigned.
const SIGNED_OFFSET: i32 = 128;

impl Engine for Avx512 {
    type Floats = Avx512;
    type Bytes = Avx512;
    type Base = Avx512;
    const PANEL_ROWS: usize = ROWS;

    fn of(isa: Isa) -> Avx512 {
        let Isa::Avx512(token) = isa else { unreachable!("the kernels were chosen for this instruction set") };
        token
    }

    #[inline(always)]
    fn floats(self) -> Avx512 {
        self
    }

    #[inline(always)]
    fn bytes(self) -> Avx512 {
        self
    }

    fn quantize<C: Coding>(self, values: &[f32], grid: Grid, span: &mut Span) {
        // SAFETY: the token proves the instructions.
        self.enable(
            #[inline(always)]
            || unsafe { quantize::<C, true>(values, grid, C::OFFSET.unwrap_or(SIGNED_OFFSET), span) },
        );
    }

    #[inline(always)]
    fn prepare<C: Coding>(self, codes: __m256i) -> __m256i {
        // SAFETY: the token proves the instructions.
        unsafe { if C::OFFSET.is_some() { codes } else { _mm256_xor_si256(codes, _mm256_set1_epi8(i8::MIN)) } }
    }

    #[inline(always)]
    fn dot_rows<F: Format, const TOKENS: usize>(self, block: &Block) {
        dots::dot_rows::<Self, F, TOKENS>(self, block);
    }

    fn dot_quantizer<F: Format>() -> Option<Quantizer> {
        dots::quantizer::<Self, F>()
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, operands: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and the token proves the instructions.
        unsafe { tile::<C, TOKENS>(operands, &mut *sums.cast()) }
    }
}

impl Dots for Avx512 {
    #[inline(always)]
    fn wide(self) -> Option<Avx512> {
        Some(self)
    }

    #[inline(always)]
    fn interleave<C: Coding>(self, [a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
        // SAFETY: the token proves the instructions.
        unsafe {
            interleave([
                order_words::<C, true>(a),
                order_words::<C, true>(b),
                order_words::<C, true>(c),
                order_words::<C, true>(d),
            ])
        }
    }

    #[inline(always)]
    fn dot<C: Coding>(self, weights: &[__m256i; 4], input: &Span, quad: usize) -> __m256i {
        let input = quad_codes(input, quad);
        // SAFETY: the token proves the instructions.
        unsafe {
            let mut sum = _mm256_setzero_si256();
            for i in 0..4 {
                sum = _mm256_dpbusd_epi32(sum, weights[i], input[i]);
            }
            sum
        }
    }

    #[inline(always)]
    fn finish<C: Coding>(self, halves: [__m256i; 2], starts: &[i32; 8]) -> F32x8 {
        // SAFETY: the token proves the instructions.
        unsafe {
            let totals = by_group::<C>(halves, |a, b| _mm256_add_epi32(a, b));
            F32x8(_mm256_cvtepi32_ps(_mm256_add_epi32(totals, cast(*starts))))
        }
    }
}

/// Stops the compiler from starting later loads first, for which there are too few registers.
#[inline]
#[target_feature(enable = "avx512f")]
fn settled(mut sum: __m512i) -> __m512i {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {} */", inout(zmm_reg) sum, options(nostack, preserves_flags)) };
    sum
}

#[inline(never)]
#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, out: &mut [[__m512; 2]; TOKENS]) {
    let Tile { mut panel, mut input, input_stride, mut parts, .. } = tile;
    let mut sums = *out;
    while parts > 0 {
        for group in 0..parts.min(SPAN / PART) * C::RUNS {
            let (run, lane) = (group / 8, group % 8);
            // SAFETY: the panel and the input have this group, as `Engine::tile`'s caller promises.
            unsafe {
                let input = &*input.cast::<[Span; TOKENS]>();
                let weights = panel.add(group * C::GROUP / 4 * ROWS).cast::<[__m512i; 2]>();
                let mut totals = [[_mm512_setzero_si512(); 2]; TOKENS];
                if C::OFFSET != Some(0) {
                    for (totals, input) in totals.iter_mut().zip(input) {
                        *totals = [_mm512_set1_epi32(input.runs.get_unchecked(run).starts[lane]); 2];
                    }
                }
                let codes = input.as_ptr().byte_add(group_offset::<C>(group));
                for_each_word!(word in C => {
                    let weights = *weights.add(word);
                    for (token, totals) in totals.iter_mut().enumerate() {
                        let four = _mm512_set1_epi32(*codes.add(token).byte_add(word_offset::<C, true>(word)).cast());
                        totals[0] = settled(_mm512_dpbusd_epi32(totals[0], weights[0], four));
                        totals[1] = settled(_mm512_dpbusd_epi32(totals[1], weights[1], four));
                    }
                });
                let factors = panel.add((CODE_WORDS + 16 * run + lane) * ROWS).cast::<[__m512; 2]>();
                let (scales, biases) = (*factors, *factors.add(8));
                for token in 0..TOKENS {
                    let input = input[token].runs.get_unchecked(run);
                    let (own_scale, own_sum) = (_mm512_set1_ps(input.scales[lane]), _mm512_set1_ps(input.sums[lane]));
                    for half in 0..2 {
                        let sum = &mut sums[token][half];
                        let scale = _mm512_mul_ps(scales[half], own_scale);
                        *sum = _mm512_fmadd_ps(_mm512_cvtepi32_ps(totals[token][half]), scale, *sum);
                        if C::BIASED {
                            *sum = _mm512_fmadd_ps(biases[half], own_sum, *sum);
                        }
                        *sum = cast(settled(cast(*sum)));
                    }
                }
            }
        }
        panel = panel.wrapping_add(span_words::<C>() * ROWS);
        input = input.wrapping_add(input_stride);
        parts = parts.saturating_sub(SPAN / PART);
    }
    *out = sums;
}
