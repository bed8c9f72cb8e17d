//! The method that suits any format: unpack four parts, and interleave them.

use super::{Method, add_run};
use crate::matmul::int8::engine::Engine;
use crate::matmul::int8::formats::{Coding, Format, PART};
use crate::matmul::int8::input::{QUAD, Span};
use crate::simd::{Avx512, Bytes, F32x8};
use std::arch::x86_64::__m256i;
use std::mem::MaybeUninit;

/// What an engine supplies to it.
pub trait Dots: Engine<Bytes: Bytes<Codes = __m256i, Eight = F32x8>> {
    /// Proof of 512-bit registers, if the engine has them.
    fn wide(self) -> Option<Avx512>;

    /// Puts the codes of four parts in the order of the input's.
    fn interleave<C: Coding>(self, parts: [__m256i; 4]) -> [__m256i; 4];

    /// Multiplies the first or last four parts, interleaved, by the input's, as far as integer sums for [`Dots::finish`].
    fn dot<C: Coding>(self, weights: &[__m256i; 4], input: &Span, quad: usize) -> __m256i;

    /// The dot products of a run's groups, less the offset, from one result of [`Dots::dot`] or, if groups are
    /// whole parts, two.
    fn finish<C: Coding>(self, halves: [__m256i; 2], starts: &[i32; 8]) -> F32x8;
}

#[derive(Clone, Copy)]
pub struct Parts<E>(pub E);

impl<E: Dots, F: Format> Method<F> for Parts<E> {
    #[inline(always)]
    fn add_span<const TOKENS: usize>(self, span: &[u8], input: &[Span; TOKENS], sums: &mut [F32x8; TOKENS]) {
        let (e, b) = (self.0, self.0.bytes());
        let zero = b.load(&[0; PART]);
        let mut halves = [[zero; 2]; TOKENS];
        let room = &mut MaybeUninit::uninit();
        let decoded = F::decode(b, span, room);
        macro_rules! quad {
            ($quad:literal: $($part:literal)*) => {
                if span.len() > F::TYPE.row_bytes($quad * QUAD) {
                    let weights = e.interleave::<F::Coding>([$(match span.len() > F::TYPE.row_bytes($part * PART) {
                        true => e.prepare::<F::Coding>(F::codes(b, decoded, $part)),
                        false => zero,
                    }),*]);
                    for token in 0..TOKENS {
                        halves[token][$quad] = e.dot::<F::Coding>(&weights, &input[token], $quad);
                    }
                }
            };
        }
        macro_rules! run {
            ($run:literal) => {
                add_run::<F, _, TOKENS>(
                    b,
                    span,
                    $run,
                    input,
                    sums,
                    #[inline(always)]
                    |token| {
                        e.finish::<F::Coding>([halves[token][$run], halves[token][1]], &input[token].runs[$run].starts)
                    },
                );
            };
        }
        quad!(0: 0 1 2 3);
        if F::Coding::RUNS == 2 {
            run!(0);
            quad!(1: 4 5 6 7);
            run!(1);
        } else {
            quad!(1: 4 5 6 7);
            run!(0);
        }
    }
}
