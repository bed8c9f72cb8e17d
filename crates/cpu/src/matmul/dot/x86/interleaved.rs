//! The method that suits any format: unpack four parts, and put them in [the input's order](crate::matmul::x86).

use super::{Method, add_octet};
use crate::matmul::formats::{Coding, Format, PART};
use crate::matmul::input::{QUAD, Quantizer, Superblock, x86::in_lines};
use crate::matmul::x86::{add, finish, products, to_lines};
use crate::simd::{Bytes, F32x8, X86};
use bytemuck::{cast, cast_ref};
use std::arch::x86_64::*;
use std::mem::MaybeUninit;

pub struct Interleaved;

impl<B: X86, F: Format> Method<B, F> for Interleaved {
    const QUANTIZE: Quantizer =
        if B::HAS_AVX512 { in_lines::<B, F::Coding, true> } else { in_lines::<B, F::Coding, false> };

    #[inline(always)]
    fn add_superblock<const TOKENS: usize>(
        b: B,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    ) {
        let zero = b.load(&[0; PART]);
        let mut halves = [[zero; 2]; TOKENS];
        let room = &mut MaybeUninit::uninit();
        let decoded = F::decode(b, bytes, room);
        macro_rules! quad {
            ($quad:literal: $($part:literal)*) => {
                if bytes.len() > F::TYPE.row_bytes($quad * QUAD) {
                    let weights = lines::<B, F::Coding>(b, [$(match bytes.len() > F::TYPE.row_bytes($part * PART) {
                        true => F::codes(b, decoded, $part),
                        false => zero,
                    }),*]);
                    for token in 0..TOKENS {
                        halves[token][$quad] = dot::<B, F::Coding>(b, &weights, &input[token], $quad);
                    }
                }
            };
        }
        macro_rules! octet {
            ($octet:literal) => {
                add_octet!(F, b, bytes, $octet, input, sums, |token, starts| {
                    by_group::<B, F::Coding>(b, [halves[token][$octet], halves[token][1]], starts)
                })
            };
        }
        quad!(0: 0 1 2 3);
        if F::Coding::OCTETS == 2 {
            octet!(0);
            quad!(1: 4 5 6 7);
            octet!(1);
        } else {
            quad!(1: 4 5 6 7);
            octet!(0);
        }
    }
}

#[inline(always)]
fn lines<B: X86, C: Coding>(b: B, [p, q, r, s]: [__m256i; 4]) -> [__m256i; 4] {
    let raise = b.load(&[if C::OFFSET.is_none() { 128 } else { 0 }; PART]);
    // SAFETY: `b` proves the instructions.
    unsafe {
        match B::HAS_AVX512 {
            true => to_lines::<C, true>([b.xor(p, raise), b.xor(q, raise), b.xor(r, raise), b.xor(s, raise)]),
            false => to_lines::<C, false>([p, q, r, s]),
        }
    }
}

/// The integer sums of the first or last four parts, with half a part in each lane.
#[inline(always)]
fn dot<B: X86, C: Coding>(_: B, weights: &[__m256i; 4], input: &Superblock, quad: usize) -> __m256i {
    let lines: &[[__m256i; 2]; 4] = cast_ref(&input.codes);
    // SAFETY: `B` proves the instructions.
    unsafe {
        if B::HAS_AVX512 {
            let mut sum = _mm256_setzero_si256();
            for i in 0..4 {
                sum = _mm256_dpbusd_epi32(sum, weights[i], lines[i][quad]);
            }
            return sum;
        }
        let first = add::<C>(products::<C>(weights[0], lines[0][quad]), products::<C>(weights[1], lines[1][quad]));
        add::<C>(first, add::<C>(products::<C>(weights[2], lines[2][quad]), products::<C>(weights[3], lines[3][quad])))
    }
}

/// The dot products of an octet's groups, from one result of [`dot`] or, if groups are whole parts, two.
#[inline(always)]
fn by_group<B: X86, C: Coding>(_: B, [first, second]: [__m256i; 2], starts: &[i32; 8]) -> F32x8 {
    // SAFETY: `B` proves the instructions.
    unsafe {
        let (low, high) = (_mm256_blend_epi32::<0xF0>(first, second), _mm256_permute2x128_si256::<0x21>(first, second));
        let totals = match C::GROUP {
            16 => _mm256_permutevar8x32_epi32(first, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
            _ if B::HAS_AVX512 => _mm256_add_epi32(low, high),
            _ => add::<C>(low, high),
        };
        match B::HAS_AVX512 {
            true => F32x8(_mm256_cvtepi32_ps(_mm256_add_epi32(totals, cast(*starts)))),
            false => finish::<C>(totals, starts),
        }
    }
}
