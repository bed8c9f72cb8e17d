//! A few tokens' dot products in 128-bit registers, four groups at a time.
//!
//! One token meets several rows at once, which share its loads. Each lies in its own part of the task, so that the
//! CPU's prefetcher follows a few long streams.

mod five_bits;
pub mod one_token;

use super::{cut, in_fours, read_ahead};
use crate::matmul::arm::registers::{load, settled, unrolled};
use crate::matmul::arm::{Products, counters::Counters};
use crate::matmul::formats::{Coding, Format, PART, SUPERBLOCK};
use crate::matmul::input::{Octet, QUAD, Superblock, arm::quantize};
use crate::matmul::kernel::{Kernel, Task};
use crate::simd::{Bytes, F32x4, F32x8, Floats, NEON, Simd};
use bytemuck::cast;
use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::MaybeUninit;

/// A single token meets `ROWS` rows at once.
pub fn kernel<P: Products, F: Format, const ROWS: usize>() -> Kernel {
    let multiply =
        |task: &Task, _: &mut _| in_fours(task, [rows::<P, F, ROWS, 1>, rows::<P, F, 1, 2>, rows::<P, F, 1, 4>]);
    Kernel { quantize: Some(quantize::<F::Coding>), cut, multiply, twin: None }
}

fn rows<P: Products, F: Format, const ROWS: usize, const TOKENS: usize>(task: &Task) {
    let (p, tokens, weights) = (P::of(task.isa), task.own_tokens(), task.weights);
    let (input, stride) = (task.input.from(0, task.tokens.start).as_ptr(), task.input.stride());
    let (len, whole) = (F::TYPE.row_bytes(SUPERBLOCK), task.product.depth / SUPERBLOCK);
    let rest = if F::TYPE.block_len() < SUPERBLOCK { weights.row_bytes % len } else { 0 };
    let share = task.rows.len().div_ceil(ROWS);
    // The last shares may overlap, and then write the same sums twice.
    let firsts: [_; ROWS] = from_fn(|i| (task.rows.start + i * share).min(task.rows.end - share));
    let mut cursors = firsts.map(|row| weights.row(row).as_ptr());
    let gap = weights.stride.wrapping_sub(whole * len);
    let outputs: [_; TOKENS] = from_fn(|i| (i == 0 || i < tokens.len()).then(|| tokens[i].output()));
    // SAFETY: the rows lie in the weights and the output, and are this task's to write. The input has as many superblocks as
    // a row, and a tile's worth of tokens after any one.
    unsafe {
        for row in 0..share {
            let (mut sums, mut input) = ([[NEON.zero(); TOKENS]; ROWS], input);
            let end = cursors[0].wrapping_add(whole * len);
            while cursors[0] != end {
                add_superblock::<P, F, ROWS, TOKENS>(p, &mut cursors, len, &*input.cast(), &mut sums);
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

/// A row's last superblock, if it is short. One copy of this keeps the library small.
#[inline(never)]
unsafe fn add_rest<P: Products, F: Format, const TOKENS: usize>(
    p: P,
    start: *const u8,
    len: usize,
    input: &[Superblock; TOKENS],
    mut sums: [[F32x4; TOKENS]; 1],
) -> [[F32x4; TOKENS]; 1] {
    // SAFETY: the caller's promise.
    unsafe {
        add_superblock::<P, F, 1, TOKENS>(p, &mut [start], len % F::TYPE.row_bytes(SUPERBLOCK), input, &mut sums)
    };
    sums
}

/// Adds the products of the `len` bytes at each cursor, and moves it past them.
#[inline(always)]
unsafe fn add_superblock<P: Products, F: Format, const ROWS: usize, const TOKENS: usize>(
    p: P,
    cursors: &mut [*const u8; ROWS],
    len: usize,
    input: &[Superblock; TOKENS],
    sums: &mut [[F32x4; TOKENS]; ROWS],
) {
    const { assert!(ROWS * TOKENS <= Counters::SUPERBLOCKS) };
    let mut counters = Counters::new();
    // SAFETY: a quad is eight vectors.
    let quad_of_first = |quad: usize| -> [int8x16_t; 8] { from_fn(|i| unsafe { load(&input[0].codes, 8 * quad + i) }) };
    // SAFETY: the caller's promise.
    let superblocks = cursors.map(|start| unsafe { std::slice::from_raw_parts(start, len) });
    *cursors = cursors.map(|start| start.wrapping_add(len));
    if ROWS == 1 {
        read_ahead(superblocks[0], 0);
    }
    let (mut rooms, mut decoded) = ([const { MaybeUninit::uninit() }; ROWS], superblocks);
    for (row, room) in rooms.iter_mut().enumerate() {
        decoded[row] = F::decode(NEON, superblocks[row], room);
    }
    let has = |part: usize| len > F::TYPE.row_bytes(part * PART);
    unrolled!(quad < 1 + usize::from(has(4)) => {
        let octet = quad * F::Coding::OCTETS / 2;
        // The first token's input is loaded once for all the rows, as far as there are registers.
        let (first_codes, first_octet) = (quad_of_first(quad), input[0].octets[octet]);
        unrolled!(row < ROWS => {
            let mut weights = [cast([0u8; PART]); 4];
            unrolled!(i < 4 => {
                if has(4 * quad + i) {
                    weights[i] = match five_bits::suits::<F>() {
                        true => five_bits::signed_codes::<F>(decoded[row], 4 * quad + i),
                        false => F::codes(NEON, decoded[row], 4 * quad + i),
                    };
                }
            });
            let weights: [int8x16_t; 8] = cast(weights);
            let (scales, biases) = (F::scales(NEON, superblocks[row], octet), F::biases(NEON, superblocks[row], octet));
            unrolled!(set < F::Coding::OCTETS => {
                // The high bits go first, so that unpacking the low ones may overwrite what was loaded.
                let set = F::Coding::OCTETS - 1 - set;
                let (four, vectors) = (quad * F::Coding::OCTETS + set, F::Coding::GROUP / 16);
                let (scales, biases) = (half(scales, four), half(biases, four));
                unrolled!(token < TOKENS => {
                    let (octet, mut sum) = (&input[token].octets[octet], sums[row][token]);
                    let (codes, factors) = match token {
                        0 if F::Coding::OCTETS == 1 => (first_codes, &first_octet),
                        0 => (first_codes, octet),
                        _ => (cast(input[token].codes.as_chunks::<QUAD>().0[quad]), octet),
                    };
                    unrolled!(i < vectors => {
                        unrolled!(group < 4 => {
                            let i = (4 * set + group) * vectors + i;
                            counters.lanes[group] = p.dot_words(counters.lanes[group], weights[i], codes[i]);
                        });
                    });
                    let (dots, input_scales) = (counters.take(), half(NEON.load_eight(&factors.scales), four));
                    let dots = match F::Coding::OFFSET {
                        Some(1..) if !five_bits::suits::<F>() => dots.mul_add(input_scales, starts(octet, four)),
                        _ => dots * input_scales,
                    };
                    if F::Coding::BIASED {
                        sum = biases.mul_add(half(NEON.load_eight(&factors.sums), four), sum);
                    }
                    sums[row][token] = settled(dots.mul_add(scales, sum));
                });
            });
        });
    });
}

/// The factors of groups `4 * four` on, from those of their octet.
#[inline(always)]
fn half(octet: F32x8, four: usize) -> F32x4 {
    if four.is_multiple_of(2) { octet.0 } else { octet.1 }
}

/// The same of the starts. A product overwrites them, and loading them for each row spares the vector units a copy.
#[inline(always)]
fn starts(octet: &Octet, four: usize) -> F32x4 {
    // SAFETY: an octet has two aligned vectors of them.
    F32x4(unsafe { octet.starts.as_ptr().cast::<float32x4_t>().add(four % 2).read_volatile() })
}
