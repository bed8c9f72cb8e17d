//! The method for codes below four with one scale in a superblock. The input gets one too, so any weights may share a lane.

use super::{Method, add_octet};
use crate::Isa;
use crate::matmul::formats::{Coding, Format};
use crate::matmul::input::{Grid, Quantizer, Superblock, x86::in_order};
use crate::matmul::x86::{add, finish, products};
use crate::simd::{Bytes, F32x8, X86};
use bytemuck::cast;
use std::arch::x86_64::*;

pub fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    in_order::<C>(isa, values, grid.undivided(), superblock, |vector, lane| 8 * vector + lane);
}

pub struct OneScale;

impl<B: X86, F: Format> Method<B, F> for OneScale {
    const QUANTIZE: Quantizer = quantize::<F::Coding>;

    #[inline(always)]
    fn add_superblock<const TOKENS: usize>(
        b: B,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    ) {
        // SAFETY: `b` proves the instructions.
        unsafe {
            let mut totals = [_mm256_setzero_si256(); TOKENS];
            macro_rules! parts {
                ($($part:literal)*) => {$(
                    let codes = F::codes(b, bytes, $part);
                    for token in 0..TOKENS {
                        let values = cast::<_, [__m256i; 8]>(input[token].codes)[$part];
                        totals[token] = add::<F::Coding>(totals[token], products::<F::Coding>(codes, values));
                    }
                )*};
            }
            parts!(0 1 2 3 4 5 6 7);
            // A lane's start is another group's, but codes this small never wrap, so the lanes still add up.
            add_octet!(F, b, bytes, 0, input, sums, |token, starts| finish::<F::Coding>(totals[token], starts));
        }
    }
}
