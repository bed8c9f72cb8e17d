//! One token's dot products with `sdot`. Four rows run together, and each has a lane of the sum.
//!
//! The bytes' products cost the same however they are ordered. So each method is about the work around them, which it
//! does once for all four rows. The rows lie far apart, so that the CPU's prefetcher follows four long streams.

mod block_types;
mod blocks;
mod codebooks;
mod integers;
mod iq4_xs;
mod signs;
mod six_bit_scales;
mod ternary;

pub use {
    blocks::Blocks, codebooks::Codebooks, integers::Integers, iq4_xs::Lookups, signs::Signs,
    six_bit_scales::SixBitScales, ternary::Ternary,
};

use crate::Isa;
use crate::matmul::arm::in_order::Vector;
use crate::matmul::arm::registers::each_of_four as each_row;
use crate::matmul::formats::{Format, SUPERBLOCK, read};
use crate::matmul::input::Rounding;
use crate::matmul::input::{Quantizer, Superblock};
use crate::matmul::kernel::{Kernel, Task};
use crate::matmul::{Product, dot};
use crate::simd::{Dotprod, Proof};
use bytemuck::{Zeroable, cast, cast_ref};
use std::arch::aarch64::*;
use std::array::from_fn;
use std::slice::from_raw_parts;

const ROWS: usize = 4;

/// The same part of each row.
type Rows<'a> = [&'a [u8]; ROWS];

pub trait Method<F: Format> {
    const QUANTIZE: Quantizer;

    /// Adds each row's product with the token to its lane of `sums`, which are floats.
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector;

    /// The same for a last superblock that is short.
    fn add_rest(_: Dotprod, _: Rows, _: &Superblock, _: Vector) -> Vector {
        unreachable!("the type's blocks are superblocks")
    }
}

/// More tokens share their unpacking in the general kernel.
pub fn suits(isa: Isa, product: &Product) -> bool {
    product.typical_tokens == 1 && dot::suits(isa, product)
}

pub fn kernel<M: Method<F>, F: Format>() -> Kernel {
    Kernel { rounding: Rounding::by(M::QUANTIZE), cut: dot::cut, multiply: multiply::<M, F>, twin: None }
}

fn multiply<M: Method<F>, F: Format>(task: &Task, _: &mut [f32]) {
    let (p, weights, len) = (Dotprod::of(task.isa), task.weights, F::TYPE.row_bytes(SUPERBLOCK));
    let rest = if F::TYPE.block_len() < SUPERBLOCK { weights.row_bytes % len } else { 0 };
    let (share, whole) = (task.rows.len().div_ceil(ROWS), task.product.depth / SUPERBLOCK);
    // The last shares may overlap, and then write the same sums twice.
    let firsts: [_; ROWS] = from_fn(|i| (task.rows.start + i * share).min(task.rows.end - share));
    let (stride, gap) = (task.input.stride(), weights.stride.wrapping_sub(whole * len));
    for (index, token) in task.tokens.clone().zip(task.own_tokens()) {
        let first_input = task.input.from(0, index).as_ptr();
        let mut cursors = each_row!(row => weights.row(firsts[row]).as_ptr());
        let outputs = each_row!(row => token.output().wrapping_add(firsts[row]));
        for step in 0..share {
            let (mut sums, mut input, end) = (Vector::zeroed(), first_input, cursors[0].wrapping_add(whole * len));
            // SAFETY: the rows lie in the weights and the output, and are this task's to write. The input is as long.
            unsafe {
                while cursors[0] != end {
                    sums = M::add_superblock(p, each_row!(row => from_raw_parts(cursors[row], len)), &*input, sums);
                    (cursors, input) = (each_row!(row => cursors[row].add(len)), input.wrapping_add(stride));
                }
                if rest > 0 {
                    sums = M::add_rest(p, each_row!(row => from_raw_parts(cursors[row], rest)), &*input, sums);
                }
                for (output, sum) in outputs.into_iter().zip(cast::<_, [f32; ROWS]>(sums)) {
                    output.add(step).write_unaligned(sum);
                }
            }
            cursors = each_row!(row => cursors[row].wrapping_add(gap));
        }
    }
}

/// Each row's `f16` at `offset`, in one word. The integer units have time for that.
#[inline(always)]
fn gather_f16(rows: Rows, offset: usize) -> u64 {
    let [a, b, c, d] = each_row!(row => u64::from(read::<u16>(rows[row], offset)));
    a | b << 16 | c << 32 | d << 48
}

#[inline(always)]
fn vectors(token: &Superblock) -> &[Vector; 16] {
    cast_ref(&token.codes)
}

/// The sum of each 32 codes.
fn code_sums(token: &Superblock) -> [i32; 8] {
    let vectors = vectors(token);
    // SAFETY: the target has NEON.
    from_fn(|i| unsafe { vaddlvq_s16(vpadalq_s8(vpaddlq_s8(vectors[2 * i]), vectors[2 * i + 1])) })
}
