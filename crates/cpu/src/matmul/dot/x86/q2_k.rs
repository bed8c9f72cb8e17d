//! The method for Q2_K, whose groups of 16 have scales and biases that are whole multiples of the superblock's.
//!
//! The input gets one scale for a superblock, so the groups can be scaled as integers where they lie, and then share lanes.

use super::Method;
use crate::Isa;
use crate::matmul::formats::{Format, Narrow, Q2_K};
use crate::matmul::input::{Grid, Quantizer, Superblock};
use crate::simd::{Bytes, F32x8, X86};
use bytemuck::{cast, cast_ref};
use std::arch::x86_64::*;
use std::array::from_fn;

/// The group that each 16-bit lane has, so that a part's groups lie in the same halves of a vector as their codes.
const fn group_at(lane: usize) -> usize {
    lane % 8 * 2 + lane / 8
}

/// The first octet's starts are the sums of each group's codes.
fn quantize(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    super::one_scale::quantize::<Narrow<32, 0, false>>(isa, values, grid, superblock);
    let groups: &[[i8; 16]; 16] = cast_ref(&superblock.codes);
    let sums: [i16; 16] = from_fn(|lane| groups[group_at(lane)].iter().copied().map(i16::from).sum());
    superblock.octets[0].starts = cast(sums);
}

pub struct IntegerScales;

impl<B: X86> Method<B, Q2_K> for IntegerScales {
    const QUANTIZE: Quantizer = quantize;

    #[inline(always)]
    fn add_superblock<const TOKENS: usize>(
        b: B,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    ) {
        const ZERO_ABOVE: u16 = 0x8000;
        let both = b.pick(bytes, cast::<[u16; 16], _>(from_fn(|lane| ZERO_ABOVE | group_at(lane) as u16)));
        let (scales, biases) = (b.field(both, 0, 4, 0), b.field(both, 4, 4, 0));
        // SAFETY: `b` proves the instructions.
        unsafe {
            let mut totals = [_mm256_setzero_si256(); TOKENS];
            macro_rules! parts {
                ($($part:literal)*) => {$(
                    let codes = Q2_K::codes(b, bytes, $part);
                    let own = _mm256_shuffle_epi8(scales, _mm256_set1_epi16(0x0100 + 0x0202 * $part));
                    for token in 0..TOKENS {
                        let pairs = _mm256_maddubs_epi16(codes, cast::<_, [__m256i; 8]>(input[token].codes)[$part]);
                        totals[token] = _mm256_add_epi32(totals[token], _mm256_madd_epi16(pairs, own));
                    }
                )*};
            }
            parts!(0 1 2 3 4 5 6 7);
            let (scale_unit, bias_unit) = (b.splat_f16(&bytes[80..]), b.splat_f16(&bytes[82..]));
            for token in 0..TOKENS {
                let octet = &input[token].octets[0];
                let biased = F32x8(_mm256_cvtepi32_ps(_mm256_madd_epi16(biases, cast(octet.starts)))) * bias_unit;
                let dots = F32x8(_mm256_fmsub_ps(_mm256_cvtepi32_ps(totals[token]), scale_unit.0, biased.0));
                sums[token] = b.mul_add(dots, b.load_eight(&octet.scales), sums[token]);
            }
        }
    }
}
