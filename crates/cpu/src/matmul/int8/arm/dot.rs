//! A few tokens' dot products in 128-bit registers, four groups at a time.
//!
//! One token meets several rows at once, which share its loads. Each lies in its own part of the block, so that the
//! CPU's prefetcher follows a few long streams.

use super::counters::Counters;
use super::products::Products;
use super::registers::{load_v20_to_v23, load_v24_to_v27, settled, unrolled};
use crate::matmul::int8::dot::read_ahead;
use crate::matmul::int8::formats::{Coding, Format, PART, SPAN};
use crate::matmul::int8::input::{QUAD, Run, Span};
use crate::matmul::int8::{Block, Weights};
use crate::simd::{Bytes, F32x4, F32x8, Floats, Neon, Simd};
use bytemuck::cast;
use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::MaybeUninit;
use std::ptr::from_ref;

#[inline(never)]
pub fn rows<P: Products, F: Format, const ROWS: usize, const TOKENS: usize>(p: P, block: &Block) {
    let tokens = &block.product.tokens[block.tokens.clone()];
    let (input, stride) = (block.input.from(0, block.tokens.start).as_ptr(), block.input.stride());
    let weights = Weights::of(block.product, block.matrix);
    let (span_bytes, whole) = (F::TYPE.row_bytes(SPAN), weights.depth / SPAN);
    let rest = if F::TYPE.block_len() < SPAN { weights.row_bytes % span_bytes } else { 0 };
    let share = block.rows.len().div_ceil(ROWS);
    // The last shares may overlap, and then write the same sums twice.
    let firsts: [_; ROWS] = from_fn(|i| (block.rows.start + i * share).min(block.rows.end - share));
    let mut cursors = firsts.map(|row| weights.row(row).as_ptr());
    let gap = weights.stride.wrapping_sub(whole * span_bytes);
    let outputs: [_; TOKENS] = from_fn(|i| (i == 0 || i < tokens.len()).then(|| tokens[i].output()));
    // SAFETY: the rows lie in the weights and the output, and are this block's to write. The input has as many spans as
    // a row, and a tile's worth of tokens after any one.
    unsafe {
        for row in 0..share {
            let (mut sums, mut input) = ([[Neon.zero(); TOKENS]; ROWS], input);
            let end = cursors[0].wrapping_add(whole * span_bytes);
            while cursors[0] != end {
                add_span::<P, F, ROWS, TOKENS>(p, &mut cursors, span_bytes, &*input.cast(), &mut sums);
                input = input.wrapping_add(stride);
            }
            if rest > 0 {
                unrolled!(i < ROWS => {
                    [sums[i]] = add_rest::<P, F, TOKENS>(p, cursors[i], rest, &*input.cast(), [sums[i]]);
                });
            }
            let sum = |i: usize| sums.as_flattened()[i % (ROWS * TOKENS)].0;
            let totals: [f32; 4] = cast(vpaddq_f32(vpaddq_f32(sum(0), sum(1)), vpaddq_f32(sum(2), sum(3))));
            unrolled!(i < ROWS => {
                cursors[i] = cursors[i].wrapping_add(gap);
                unrolled!(token < TOKENS => {
                    if let Some(output) = outputs[token] {
                        output.add(firsts[i] + row).write_unaligned(totals[i * TOKENS + token]);
                    }
                });
            });
        }
    }
}

/// A row's last span, if it is short. One copy of this keeps the library small.
#[inline(never)]
unsafe fn add_rest<P: Products, F: Format, const TOKENS: usize>(
    p: P,
    start: *const u8,
    len: usize,
    input: &[Span; TOKENS],
    mut sums: [[F32x4; TOKENS]; 1],
) -> [[F32x4; TOKENS]; 1] {
    // SAFETY: the caller's promise.
    unsafe { add_span::<P, F, 1, TOKENS>(p, &mut [start], len % F::TYPE.row_bytes(SPAN), input, &mut sums) };
    sums
}

/// Adds the products of the `len` bytes at each cursor, and moves it past them.
#[inline(always)]
unsafe fn add_span<P: Products, F: Format, const ROWS: usize, const TOKENS: usize>(
    p: P,
    cursors: &mut [*const u8; ROWS],
    len: usize,
    input: &[Span; TOKENS],
    sums: &mut [[F32x4; TOKENS]; ROWS],
) {
    const { assert!(ROWS * TOKENS <= Counters::SPANS) };
    let mut counters = Counters::new();
    let mut codes = from_ref(input).cast::<int8x16_t>();
    let mut next_quad = || -> [int8x16_t; 8] {
        // SAFETY: it is called once for each of the first token's quads.
        cast(unsafe { [load_v20_to_v23(&mut codes), load_v24_to_v27(&mut codes)] })
    };
    if F::IS_BYTE_BLOCKS && ROWS > 1 {
        let input_scales = Neon.load_eight(&input[0].runs[0].scales);
        unrolled!(quad < 2 => {
            let codes = next_quad();
            unrolled!(row < ROWS => {
                // SAFETY: the caller's promise.
                let scales = unsafe { p.dot_byte_blocks(&mut counters.lanes, &mut cursors[row], quad, &codes) };
                sums[row][0] = settled((counters.take() * half(input_scales, quad)).mul_add(scales, sums[row][0]));
            });
        });
        return;
    }

    // SAFETY: the caller's promise.
    let spans = cursors.map(|start| unsafe { std::slice::from_raw_parts(start, len) });
    *cursors = cursors.map(|start| start.wrapping_add(len));
    if ROWS == 1 {
        read_ahead(spans[0]);
    }
    let (mut rooms, mut decoded) = ([const { MaybeUninit::uninit() }; ROWS], spans);
    for (row, room) in rooms.iter_mut().enumerate() {
        decoded[row] = F::decode(Neon, spans[row], room);
    }
    let has = |part: usize| len > F::TYPE.row_bytes(part * PART);
    unrolled!(quad < 1 + usize::from(has(4)) => {
        let run = quad * F::Coding::RUNS / 2;
        // The first token's input is loaded once for all the rows, as far as there are registers.
        let (first_codes, first_run) = (next_quad(), input[0].runs[run]);
        unrolled!(row < ROWS => {
            let mut weights = [cast([0u8; PART]); 4];
            unrolled!(i < 4 => {
                if has(4 * quad + i) {
                    weights[i] = F::codes(Neon, decoded[row], 4 * quad + i);
                }
            });
            let weights: [int8x16_t; 8] = cast(weights);
            let (scales, biases) = (F::scales(Neon, spans[row], run), F::biases(Neon, spans[row], run));
            unrolled!(set < F::Coding::RUNS => {
                // The high bits go first, so that unpacking the low ones may overwrite what was loaded.
                let set = F::Coding::RUNS - 1 - set;
                let (four, vectors) = (quad * F::Coding::RUNS + set, F::Coding::GROUP / 16);
                let (scales, biases) = (half(scales, four), half(biases, four));
                unrolled!(token < TOKENS => {
                    let (run, mut sum) = (&input[token].runs[run], sums[row][token]);
                    let (codes, factors) = match token {
                        0 if F::Coding::RUNS == 1 => (first_codes, &first_run),
                        0 => (first_codes, run),
                        _ => (cast(input[token].codes.as_chunks::<QUAD>().0[quad]), run),
                    };
                    unrolled!(group < 4 => {
                        unrolled!(i < vectors => {
                            let i = (4 * set + group) * vectors + i;
                            counters.lanes[group] = p.dot_words(counters.lanes[group], weights[i], codes[i]);
                        });
                    });
                    let (dots, input_scales) = (counters.take(), half(Neon.load_eight(&factors.scales), four));
                    let dots = match F::Coding::OFFSET {
                        None | Some(0) => dots * input_scales,
                        Some(_) => dots.mul_add(input_scales, starts(run, four)),
                    };
                    if F::Coding::BIASED {
                        sum = biases.mul_add(half(Neon.load_eight(&factors.sums), four), sum);
                    }
                    sums[row][token] = settled(dots.mul_add(scales, sum));
                });
            });
        });
    });
}

/// The factors of groups `4 * four` on, from those of their run.
#[inline(always)]
fn half(run: F32x8, four: usize) -> F32x4 {
    if four.is_multiple_of(2) { run.0 } else { run.1 }
}

/// The same of the starts. A product overwrites them, and loading them for each row spares the vector units a copy.
#[inline(always)]
fn starts(run: &Run, four: usize) -> F32x4 {
    // SAFETY: a run has two aligned vectors of them.
    F32x4(unsafe { run.starts.as_ptr().cast::<float32x4_t>().add(four % 2).read_volatile() })
}
