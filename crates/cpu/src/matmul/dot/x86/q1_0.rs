//! The method for Q1_0, whose weights are single bits.
//!
//! A superblock's bits are one vector, with a group in each lane already. So nothing is shuffled: vector `k` is bit `k`
//! of every byte, and the input is put in that order.
//!
//! ```text
//! vector k   | weight k | weight 8 + k | weight 16 + k | weight 24 + k | weight 32 + k | ...
//!            | group 0                                                 | group 1
//! ```

use super::{Method, add_octet};
use crate::Isa;
use crate::matmul::formats::{Format, Q1_0};
use crate::matmul::input::{Grid, Quantizer, Superblock, x86::in_sequence};
use crate::matmul::x86::{finish, products};
use crate::simd::{Avx2, Bytes, F32x8, X86};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::x86_64::*;

type Coding = <Q1_0 as Format>::Coding;

fn quantize(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    in_sequence::<Avx2, Coding, false>(isa, values, grid, superblock);
    let codes = superblock.codes;
    superblock.codes = std::array::from_fn(|i| codes[i % 32 * 8 + i / 32]);
}

pub struct Bits;

impl<B: X86> Method<B, Q1_0> for Bits {
    const QUANTIZE: Quantizer = quantize;

    #[inline(always)]
    fn add_superblock<const TOKENS: usize>(
        b: B,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    ) {
        // SAFETY: `b` proves the instructions.
        unsafe {
            let second = if bytes.len() > 18 { pod_read_unaligned(&bytes[20..36]) } else { _mm_setzero_si128() };
            let bits = _mm256_setr_m128i(pod_read_unaligned(&bytes[2..18]), second);
            let mut totals = [_mm256_setzero_si256(); TOKENS];
            macro_rules! vectors {
                ($($bit:literal)*) => {$(
                    let codes = b.field(bits, $bit, 1, 1);
                    for token in 0..TOKENS {
                        let values = cast::<_, [__m256i; 8]>(input[token].codes)[$bit];
                        totals[token] = _mm256_add_epi16(totals[token], products::<Coding>(codes, values));
                    }
                )*};
            }
            vectors!(0 1 2 3 4 5 6 7);
            add_octet!(Q1_0, b, bytes, 0, input, sums, |token, starts| finish::<Coding>(totals[token], starts));
        }
    }
}
