//! The method for parts that are 16 bytes of nibbles. Interleaving those takes half the shuffles that their codes would.

use super::{Method, add_run};
use crate::Isa;
use crate::matmul::int8::formats::{Coding, Format, PART};
use crate::matmul::int8::grid::Grid;
use crate::matmul::int8::input::Span;
use crate::matmul::int8::x86::avx2::{add, finish, products};
use crate::matmul::int8::x86::interleave;
use crate::matmul::int8::x86::quantize::in_order;
use crate::simd::{Bytes, F32x8};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::x86_64::*;

/// Vector `i` has word `i` of every part.
pub fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, span: &mut Span) {
    in_order::<C>(isa, values, grid, span, |vector, lane| 8 * lane + vector);
}

#[derive(Clone, Copy)]
pub struct Nibbles<B>(pub B);

impl<F: Format, B: Bytes<Codes = __m256i, Eight = F32x8>> Method<F> for Nibbles<B> {
    #[inline(always)]
    fn add_span<const TOKENS: usize>(self, span: &[u8], input: &[Span; TOKENS], sums: &mut [F32x8; TOKENS]) {
        let (b, [start, stride]) = (self.0, F::NIBBLES.expect("the method was chosen for it"));
        // SAFETY: the token proves the instructions.
        unsafe {
            macro_rules! part {
                ($part:expr) => {
                    match span.len() > F::TYPE.row_bytes($part * PART) {
                        true => pod_read_unaligned(&span[start + $part * stride..][..16]),
                        false => _mm_setzero_si128(),
                    }
                };
            }
            macro_rules! pairs {
                ($($part:literal)*) => {[$(_mm256_setr_m128i(part!($part), part!($part + 4))),*]};
            }
            let words = interleave(pairs!(0 1 2 3));
            let mut totals = [_mm256_setzero_si256(); TOKENS];
            macro_rules! vectors {
                ($($vector:literal)*) => {$(
                    let nibbles = b.field(words[$vector % 4], $vector / 4 * 4, 4, 0);
                    let codes = if let Some(table) = &F::TABLE { b.lookup(table, nibbles) } else { nibbles };
                    for token in 0..TOKENS {
                        let values = cast::<_, [__m256i; 8]>(input[token].codes)[$vector];
                        totals[token] = add::<F::Coding>(totals[token], products::<F::Coding>(codes, values));
                    }
                )*};
            }
            vectors!(0 4 1 5 2 6 3 7);
            add_run::<F, _, TOKENS>(
                b,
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
