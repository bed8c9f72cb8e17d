//! The method for groups of 16 whose scales and biases are whole multiples of the span's.
//!
//! The input gets one scale for a span, so the groups can be scaled as integers where they lie, and then share lanes.

use super::Method;
use crate::Isa;
use crate::matmul::int8::formats::{Format, Multiples, Narrow};
use crate::matmul::int8::grid::Grid;
use crate::matmul::int8::input::Span;
use crate::simd::{Bytes, F32x8};
use bytemuck::{cast, cast_ref};
use std::arch::x86_64::*;
use std::array::from_fn;

/// The group that each 16-bit lane has, so that a part's groups lie in the same halves of a vector as their codes.
const fn group_at(lane: usize) -> usize {
    lane % 8 * 2 + lane / 8
}

/// The first run's starts are the sums of each group's codes.
pub fn quantize(isa: Isa, values: &[f32], grid: Grid, span: &mut Span) {
    super::one_scale::quantize::<Narrow<32, 0, false>>(isa, values, grid, span);
    let groups: &[[i8; 16]; 16] = cast_ref(&span.codes);
    let sums: [i16; 16] = from_fn(|lane| groups[group_at(lane)].iter().copied().map(i16::from).sum());
    span.runs[0].starts = cast(sums);
}

#[derive(Clone, Copy)]
pub struct ByMultiples<B>(pub B);

impl<F: Format, B: Bytes<Codes = __m256i, Eight = F32x8>> Method<F> for ByMultiples<B> {
    #[inline(always)]
    fn add_span<const TOKENS: usize>(self, span: &[u8], input: &[Span; TOKENS], sums: &mut [F32x8; TOKENS]) {
        const ZERO_ABOVE: u16 = 0x8000;
        let (b, Multiples { nibbles, units }) = (self.0, F::MULTIPLES.expect("the method was chosen for it"));
        let both = b.pick(&span[nibbles..], cast::<[u16; 16], _>(from_fn(|lane| ZERO_ABOVE | group_at(lane) as u16)));
        let (scales, biases) = (b.field(both, 0, 4, 0), b.field(both, 4, 4, 0));
        // SAFETY: the token proves the instructions.
        unsafe {
            let mut totals = [_mm256_setzero_si256(); TOKENS];
            macro_rules! parts {
                ($($part:literal)*) => {$(
                    let codes = F::codes(b, span, $part);
                    let own = _mm256_shuffle_epi8(scales, _mm256_set1_epi16(0x0100 + 0x0202 * $part));
                    for token in 0..TOKENS {
                        let pairs = _mm256_maddubs_epi16(codes, cast::<_, [__m256i; 8]>(input[token].codes)[$part]);
                        totals[token] = _mm256_add_epi32(totals[token], _mm256_madd_epi16(pairs, own));
                    }
                )*};
            }
            parts!(0 1 2 3 4 5 6 7);
            let (scale_unit, bias_unit) = (b.splat_f16(&span[units..]), b.splat_f16(&span[units + 2..]));
            for token in 0..TOKENS {
                let run = &input[token].runs[0];
                let biased = F32x8(_mm256_cvtepi32_ps(_mm256_madd_epi16(biases, cast(run.starts)))) * bias_unit;
                let dots = F32x8(_mm256_fmsub_ps(_mm256_cvtepi32_ps(totals[token]), scale_unit.0, biased.0));
                sums[token] = b.mul_add(dots, b.load_eight(&run.scales), sums[token]);
            }
        }
    }
}
