//! A few tokens, dotted with each row as it streams from memory.

use super::engine::{Eight, Engine};
use super::formats::{Coding, Format, PART, SPAN};
use super::input::{QUAD, Span};
use super::{Block, Weights};
use crate::Isa;
use crate::simd::{Bytes, Simd, prefetch_at};
use std::mem::MaybeUninit;

/// Above this, unpacking into panels is faster.
pub const MAX_TOKENS: usize = 4;

/// How far ahead weights are requested, in bytes. The CPU's own prefetcher stops at each page.
const READ_AHEAD: usize = 4096;

pub fn multiply<E: Engine, F: Format>(isa: Isa, block: &Block) {
    match block.matrix.tokens().len() {
        1 => rows::<E, F, 1>(E::of(isa), block),
        2 => rows::<E, F, 2>(E::of(isa), block),
        _ => rows::<E, F, MAX_TOKENS>(E::of(isa), block),
    }
}

#[inline(always)]
fn rows<E: Engine, F: Format, const TOKENS: usize>(e: E, block: &Block) {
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
                    unsafe { token.output().add(row).write_unaligned(e.bytes().sum(sum)) };
                }
            }
        },
    );
}

/// Asks for what will be read some time after this span.
#[inline(always)]
pub fn read_ahead(span: &[u8]) {
    macro_rules! lines {
        ($($line:literal)*) => {$(
            if 64 * $line < span.len() {
                prefetch_at::<{ READ_AHEAD + 64 * $line }>(span.as_ptr());
            }
        )*};
    }
    lines!(0 1 2 3 4);
}

/// # Safety
/// As for [`Engine::dot_whole_spans`].
#[inline(always)]
pub unsafe fn whole_spans<E: Engine, F: Format, const TOKENS: usize>(
    e: E,
    mut spans: &[u8],
    mut input: *const Span,
    stride: usize,
) -> [Eight<E>; TOKENS] {
    let mut sums = [e.bytes().splat(0.0); TOKENS];
    while let Some(span) = spans.split_off(..F::TYPE.row_bytes(SPAN)) {
        read_ahead(span);
        // SAFETY: the caller's promise.
        add_span::<E, F, TOKENS>(e, span, unsafe { &*input.cast() }, &mut sums);
        input = input.wrapping_add(stride);
    }
    sums
}

#[inline(always)]
fn add_span<E: Engine, F: Format, const TOKENS: usize>(
    e: E,
    span: &[u8],
    input: &[Span; TOKENS],
    sums: &mut [Eight<E>; TOKENS],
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
