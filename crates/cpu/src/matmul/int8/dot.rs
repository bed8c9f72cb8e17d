//! A few tokens, dotted with each row as it streams from memory.

use super::Block;
use super::engine::{Eight, Engine, offset};
use super::formats::{Coding, Format, PART, SPAN};
use super::input::Span;
use crate::simd::{Bytes, prefetch};
use std::hint::black_box;

/// Above this, unpacking into panels is faster.
pub const MAX_TOKENS: usize = 4;

/// How far ahead weights are requested, in bytes. The CPU's own prefetcher stops at each page.
const READ_AHEAD: usize = 2048;

pub fn multiply<E: Engine, F: Format>(e: E, block: &Block) {
    match block.matrix.tokens().len() {
        1 => e.enable(
            #[inline(always)]
            || rows::<E, F, 1>(e, block),
        ),
        2 => e.enable(
            #[inline(always)]
            || rows::<E, F, 2>(e, block),
        ),
        _ => e.enable(
            #[inline(always)]
            || rows::<E, F, MAX_TOKENS>(e, block),
        ),
    }
}

#[inline(always)]
fn rows<E: Engine, F: Format, const TOKENS: usize>(e: E, block: &Block) {
    let b = e.bytes();
    let tokens = &block.product.tokens[block.matrix.tokens()];
    let (input, stride) = (block.input.from(0, block.matrix.tokens().start).as_ptr(), block.input.stride());
    let mut factors = [[[0.0; 8]; 2]; TOKENS];
    for row in block.rows.clone() {
        let mut sums = [[b.splat(0.0); 2]; TOKENS];
        let mut input = input;
        let mut spans = block.row::<F>(row).chunks_exact(F::TYPE.row_bytes(SPAN));
        // SAFETY: the input has as many spans as the row, and a tile's worth of tokens after any one.
        unsafe {
            for span in &mut spans {
                for line in 0..span.len().div_ceil(64) {
                    prefetch(span.as_ptr().wrapping_add(READ_AHEAD + 64 * line));
                }
                add_span::<E, F, TOKENS>(e, span, &*input.cast(), &mut factors, &mut sums);
                input = input.wrapping_add(stride);
            }
            if F::TYPE.block_len() < SPAN && !spans.remainder().is_empty() {
                prefetch(spans.remainder().as_ptr().wrapping_add(READ_AHEAD));
                add_span::<E, F, TOKENS>(e, spans.remainder(), &*input.cast(), &mut factors, &mut sums);
            }
        }
        for (token, [even, odd]) in tokens.iter().zip(sums) {
            // SAFETY: the row lies in the output, and is this block's to write.
            unsafe { token.output().add(row).write_unaligned(b.sum(even + odd)) };
        }
    }
}

#[inline(always)]
fn add_span<E: Engine, F: Format, const TOKENS: usize>(
    e: E,
    span: &[u8],
    input: &[Span; TOKENS],
    factors: &mut [[[f32; 8]; 2]; TOKENS],
    sums: &mut [[Eight<E>; 2]; TOKENS],
) {
    let b = e.bytes();
    let offset = offset::<E, F::Coding>() as f32;
    for run in 0..F::Coding::RUNS {
        let scales = F::scales(b, span, run);
        let constant = match (F::Coding::BIASED, offset != 0.0) {
            (true, true) => Some(F::biases(b, span, run) + scales * b.splat(-offset)),
            (true, false) => Some(F::biases(b, span, run)),
            (false, true) => Some(scales * b.splat(-offset)),
            (false, false) => None,
        };
        for token in 0..TOKENS {
            let input = &input[token].runs[run];
            factors[token][run] = b.to_array(scales * b.load_eight(&input.scales));
            if let Some(constant) = constant {
                sums[token][0] = b.mul_add(constant, b.load_eight(&input.sums), sums[token][0]);
            }
        }
    }
    // Kept in memory, or the compiler swaps each cheap load of a factor for a shuffle.
    black_box(&mut *factors);
    macro_rules! parts {
        ($($part:literal)*) => {$(
            if span.len() > F::TYPE.row_bytes($part * PART) {
                let codes = e.prepare::<F::Coding>(F::codes(b, span, $part));
                for token in 0..TOKENS {
                    // Two sums hide the latency of one token's additions; more tokens need the registers.
                    let sum = &mut sums[token][if TOKENS <= 2 { ($part + 1) % 2 } else { 0 }];
                    let factors = &factors[token].as_flattened()[$part * F::Coding::RUNS..];
                    *sum = e.dot::<F::Coding>(codes, b.load(&input[token].codes[$part * PART..]), factors, *sum);
                }
            }
        )*};
    }
    parts!(0 1 2 3 4 5 6 7);
}
