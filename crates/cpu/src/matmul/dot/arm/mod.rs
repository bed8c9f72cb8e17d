//! A few tokens' dot products in 128-bit registers, four groups at a time.

mod five_bits;
pub mod one_token;

use super::{cut, in_fours, read_ahead};
use crate::matmul::arm::registers::{load, settled, unrolled};
use crate::matmul::arm::{Products, counters::Counters};
use crate::matmul::formats::{Coding, Format, PART, SUPERBLOCK};
use crate::matmul::input::Rounding;
use crate::matmul::input::{Octet, QUAD, Superblock, arm::quantize};
use crate::matmul::kernel::{Kernel, Task};
use crate::simd::{Bytes, F32x4, F32x8, Floats, NEON, Simd};
use bytemuck::cast;
use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::MaybeUninit;

pub fn kernel<P: Products, F: Format>() -> Kernel {
    let multiply = |task: &Task, _: &mut _| in_fours(task, [rows::<P, F, 1>, rows::<P, F, 2>, rows::<P, F, 4>]);
    Kernel { rounding: Rounding::by(quantize::<F::Coding>), cut, multiply, twin: None }
}

/// For a task of at most `TOKENS` tokens.
fn rows<P: Products, F: Format, const TOKENS: usize>(task: &Task) {
    let (p, tokens, weights) = (P::of(task.isa), task.own_tokens(), task.weights);
    let (input, stride) = (task.input.from(0, task.tokens.start).as_ptr(), task.input.stride());
    let outputs: [_; TOKENS] = from_fn(|i| (i == 0 || i < tokens.len()).then(|| tokens[i].output()));
    // SAFETY: the rows lie in the output, and are this task's to write. The input has as many superblocks as a row, and a
    // tile's worth of tokens after any one.
    unsafe {
        for row in task.rows.clone() {
            let (mut sums, mut input, mut rest) = ([NEON.zero(); TOKENS], input, weights.row(row));
            while let Some(superblock) = rest.split_off(..F::TYPE.row_bytes(SUPERBLOCK)) {
                add_superblock::<P, F, TOKENS>(p, superblock, &*input.cast(), &mut sums);
                input = input.wrapping_add(stride);
            }
            if F::TYPE.block_len() < SUPERBLOCK && !rest.is_empty() {
                sums = add_rest::<P, F, TOKENS>(p, rest, &*input.cast(), sums);
            }
            let sum = |i: usize| sums[i % TOKENS].0;
            let totals: [f32; 4] = cast(vpaddq_f32(vpaddq_f32(sum(0), sum(1)), vpaddq_f32(sum(2), sum(3))));
            unrolled!(token < TOKENS => {
                if let Some(output) = outputs[token] {
                    output.add(row).write_unaligned(totals[token]);
                }
            });
        }
    }
}

/// A row's last superblock, if it is short. One copy of this keeps the library small.
#[inline(never)]
fn add_rest<P: Products, F: Format, const TOKENS: usize>(
    p: P,
    rest: &[u8],
    input: &[Superblock; TOKENS],
    mut sums: [F32x4; TOKENS],
) -> [F32x4; TOKENS] {
    add_superblock::<P, F, TOKENS>(p, &rest[..rest.len() % F::TYPE.row_bytes(SUPERBLOCK)], input, &mut sums);
    sums
}

#[inline(always)]
fn add_superblock<P: Products, F: Format, const TOKENS: usize>(
    p: P,
    superblock: &[u8],
    input: &[Superblock; TOKENS],
    sums: &mut [F32x4; TOKENS],
) {
    const { assert!(TOKENS <= Counters::SUPERBLOCKS) };
    let (mut counters, room) = (Counters::new(), &mut MaybeUninit::uninit());
    read_ahead(superblock, 0);
    let decoded = F::decode(NEON, superblock, room);
    let has = |part: usize| superblock.len() > F::TYPE.row_bytes(part * PART);
    unrolled!(quad < 1 + usize::from(has(4)) => {
        let octet = quad * F::Coding::OCTETS / 2;
        // The first token's input is loaded before the weights are unpacked, as far as there are registers.
        // SAFETY: a quad is eight vectors.
        let first_codes: [int8x16_t; 8] = from_fn(|i| unsafe { load(&input[0].codes, 8 * quad + i) });
        let first_octet = input[0].octets[octet];
        let mut weights = [cast([0u8; PART]); 4];
        unrolled!(i < 4 => {
            if has(4 * quad + i) {
                weights[i] = match five_bits::suits::<F>() {
                    true => five_bits::signed_codes::<F>(decoded, 4 * quad + i),
                    false => F::codes(NEON, decoded, 4 * quad + i),
                };
            }
        });
        let weights: [int8x16_t; 8] = cast(weights);
        let (scales, biases) = (F::scales(NEON, superblock, octet), F::biases(NEON, superblock, octet));
        unrolled!(set < F::Coding::OCTETS => {
            // The high bits go first, so that unpacking the low ones may overwrite what was loaded.
            let set = F::Coding::OCTETS - 1 - set;
            let (four, vectors) = (quad * F::Coding::OCTETS + set, F::Coding::GROUP / 16);
            let (scales, biases) = (half(scales, four), half(biases, four));
            unrolled!(token < TOKENS => {
                let (octet, mut sum) = (&input[token].octets[octet], sums[token]);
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
                sums[token] = settled(dots.mul_add(scales, sum));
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
