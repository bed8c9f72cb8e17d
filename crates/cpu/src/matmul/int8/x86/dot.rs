//! A few tokens' dot products, a row at a time, with a group in each lane.

use crate::matmul::int8::dot::read_ahead;
use crate::matmul::int8::engine::Engine;
use crate::matmul::int8::formats::{Coding, Format, PART, SPAN};
use crate::matmul::int8::input::{QUAD, Span};
use crate::matmul::int8::{Block, Weights};
use crate::simd::{Bytes, F32x8, Floats, Simd};
use std::arch::x86_64::__m256i;
use std::mem::MaybeUninit;

/// What an engine supplies to them.
pub trait Dots: Engine<Bytes: Bytes<Codes = __m256i, Eight = F32x8>> {
    /// Puts the codes of four parts in the order of the input's.
    fn interleave<C: Coding>(self, parts: [__m256i; 4]) -> [__m256i; 4];

    /// Multiplies the first or last four parts, interleaved, by the input's, as far as integer sums for [`Dots::finish`].
    fn dot<C: Coding>(self, weights: &[__m256i; 4], input: &Span, quad: usize) -> __m256i;

    /// The dot products of a run's groups, less the offset, from one result of [`Dots::dot`] or, if groups are
    /// whole parts, two.
    fn finish<C: Coding>(self, halves: [__m256i; 2], starts: &[i32; 8]) -> F32x8;

    /// Sums whose lanes add up to each token's dot product with some whole spans.
    ///
    /// # Safety
    /// The input has `TOKENS` spans at every `stride`, for each of the weights'.
    #[inline(always)]
    unsafe fn dot_whole_spans<F: Format, const TOKENS: usize>(
        self,
        mut spans: &[u8],
        mut input: *const Span,
        stride: usize,
    ) -> [F32x8; TOKENS] {
        let mut sums = [self.bytes().splat(0.0); TOKENS];
        while let Some(span) = spans.split_off(..F::TYPE.row_bytes(SPAN)) {
            read_ahead(span);
            // SAFETY: the caller's promise.
            add_span::<Self, F, TOKENS>(self, span, unsafe { &*input.cast() }, &mut sums);
            input = input.wrapping_add(stride);
        }
        sums
    }
}

#[inline(always)]
pub fn rows<E: Dots, F: Format, const TOKENS: usize>(e: E, block: &Block) {
    e.floats().enable(
        #[inline(always)]
        move || {
            let tokens = &block.product.tokens[block.matrix.tokens()];
            let (input, stride) = (block.input.from(0, block.matrix.tokens().start).as_ptr(), block.input.stride());
            let weights = Weights::of(block.product, block.matrix);
            let whole = weights.depth / SPAN;
            for row in block.rows.clone() {
                let (spans, rest) = weights.row(row).split_at(whole * F::TYPE.row_bytes(SPAN));
                // SAFETY: the input has as many spans as the row, and a tile's worth of tokens after any one.
                let mut sums = unsafe { e.dot_whole_spans::<F, TOKENS>(spans, input, stride) };
                if F::TYPE.block_len() < SPAN && !rest.is_empty() {
                    read_ahead(rest);
                    // SAFETY: as above.
                    add_span::<E, F, TOKENS>(e, rest, unsafe { &*input.add(whole * stride).cast() }, &mut sums);
                }
                for (token, sum) in tokens.iter().zip(sums) {
                    // SAFETY: the row lies in the output, and is this block's to write.
                    unsafe { token.output().add(row).write_unaligned(sum.sum_lanes()) };
                }
            }
        },
    );
}

#[inline(always)]
fn add_span<E: Dots, F: Format, const TOKENS: usize>(
    e: E,
    span: &[u8],
    input: &[Span; TOKENS],
    sums: &mut [F32x8; TOKENS],
) {
    let b = e.bytes();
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
            let (scales, biases) = (F::scales(b, span, $run), F::biases(b, span, $run));
            for token in 0..TOKENS {
                let (input, sum) = (&input[token].runs[$run], &mut sums[token]);
                let dots = e.finish::<F::Coding>([halves[token][$run], halves[token][1]], &input.starts);
                if F::Coding::BIASED {
                    *sum = b.mul_add(biases, b.load_eight(&input.sums), *sum);
                }
                *sum = b.mul_add(dots, scales * b.load_eight(&input.scales), *sum);
            }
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
