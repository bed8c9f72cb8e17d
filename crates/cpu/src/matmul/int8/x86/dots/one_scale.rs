//! The method for weights with one scale in a span. The input gets one too, so that any weights may share a lane.

use super::{Method, add_run};
use crate::Isa;
use crate::matmul::int8::formats::{Coding, Format};
use crate::matmul::int8::grid::Grid;
use crate::matmul::int8::input::Span;
use crate::matmul::int8::x86::avx2::{add, finish, products};
use crate::matmul::int8::x86::quantize::in_order;
use crate::simd::{Bytes, F32x8};
use bytemuck::cast;
use std::arch::x86_64::*;

pub fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, span: &mut Span) {
    in_order::<C>(isa, values, grid.undivided(), span, |vector, lane| 8 * vector + lane);
}

#[derive(Clone, Copy)]
pub struct OneScale<B>(pub B);

impl<F: Format, B: Bytes<Codes = __m256i, Eight = F32x8>> Method<F> for OneScale<B> {
    #[inline(always)]
    fn add_span<const TOKENS: usize>(self, span: &[u8], input: &[Span; TOKENS], sums: &mut [F32x8; TOKENS]) {
        // SAFETY: the token proves the instructions.
        unsafe {
            let mut totals = [_mm256_setzero_si256(); TOKENS];
            macro_rules! parts {
                ($($part:literal)*) => {$(
                    let codes = F::codes(self.0, span, $part);
                    for token in 0..TOKENS {
                        let values = cast::<_, [__m256i; 8]>(input[token].codes)[$part];
                        totals[token] = add::<F::Coding>(totals[token], products::<F::Coding>(codes, values));
                    }
                )*};
            }
            parts!(0 1 2 3 4 5 6 7);
            // A lane's start is another group's, but codes this small never wrap, so the lanes still add up.
            add_run::<F, _, TOKENS>(
                self.0,
                span,
                0,
                input,
                sums,
                #[inline(always)]
                |token| finish::<F::Coding>(totals[token], &input[token].runs[0].starts),
            );
        }
    }
}
