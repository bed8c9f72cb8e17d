//! The method for Q1_0. A block's 128 signs fill a vector, in which each word is one of the token's groups of 32.
//!
//! ```text
//! for each bit of a byte:  dots -= the token's values under that bit, where it is set
//! Σ sign * value = -2 * dots - Σ value
//! ```
//!
//! As in [`super::blocks`], the dot products start from the bits of `ORIGIN`, here with half of that last sum.

use super::{Method, ROWS, Rows, code_sums, each_row, gather_f16, vectors};
use crate::Isa;
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::{registers::unrolled, strips::shortened};
use crate::matmul::formats::{Format, Q1_0, Signed};
use crate::matmul::input::{Grid, Quantizer, Superblock, arm};
use crate::simd::{Dotprod, ORIGIN};
use bytemuck::{Pod, Zeroable, cast, cast_ref};
use std::array::from_fn;

/// What stands in place of an octet, for one block.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Factors {
    starts: Vector,
    /// -2 times each group's scale, and that times `-ORIGIN`.
    scales: Vector,
    scaled_origins: Vector,
    /// In every lane, what halving the groups' sums left out.
    remainder: Vector,
    unused: [Vector; 2],
}

/// A block's vector `i` gets every eighth code from `i` on.
fn quantize(isa: Isa, values: &[f32], grid: Grid, token: &mut Superblock) {
    arm::quantize::<Signed<32>>(isa, values, grid, token);
    let (codes, sums, scales) = (token.codes, code_sums(token), token.octets[0].scales);
    for (block, codes) in token.codes.chunks_exact_mut(128).zip(codes.chunks_exact(128)) {
        for (byte, eight) in codes.chunks_exact(8).enumerate() {
            (0..8).for_each(|bit| block[16 * bit + byte] = eight[bit]);
        }
    }
    token.octets = from_fn(|block| {
        let (sums, scales) = (sums.as_chunks::<4>().0[block], scales.as_chunks::<4>().0[block]);
        let scales: [f32; 4] = cast(shortened(cast(scales)));
        cast(Factors {
            starts: cast(sums.map(|sum| ORIGIN.to_bits() as i32 + (sum >> 1))),
            scales: cast(scales.map(|scale| -2.0 * scale)),
            scaled_origins: cast(scales.map(|scale| 2.0 * ORIGIN * scale)),
            remainder: cast([(0..4).map(|group| -(sums[group] & 1) as f32 * scales[group]).sum::<f32>(); 4]),
            unused: Zeroable::zeroed(),
        })
    });
}

pub struct Signs;

impl Method<Q1_0> for Signs {
    const QUANTIZE: Quantizer = quantize;

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        add_block(p, rows, 1, token, add_block(p, rows, 0, token, sums))
    }

    #[inline(always)]
    fn add_rest(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        add_block(p, rows, 0, token, sums)
    }
}

#[inline(always)]
fn add_block(p: Dotprod, rows: Rows, block: usize, token: &Superblock, sums: Vector) -> Vector {
    let (start, factors) = (block * Q1_0::TYPE.block_bytes(), cast_ref::<_, Factors>(&token.octets[block]));
    let weight_scales = ready(gather_f16(rows, start));
    let signs = each_row!(row => load(rows[row], start + 2));
    let mut dots = each_row!(_row => fetch(&factors.starts));
    unrolled!(four < 2 => {
        let input = each_row!(i => fetch(&vectors(token)[8 * block + 4 * four + i]));
        unrolled!(pair < 2 => {
            let mut set = [[Vector::zeroed(); ROWS]; 2];
            unrolled!(i < 2 => {
                set[i] = each_row!(row => test_bytes(signs[row], cast([1u8 << (4 * four + 2 * pair + i); 16])));
            });
            unrolled!(i < 2 => {
                dots = each_row!(row => add_dots(p, dots[row], set[i][row], input[2 * pair + i]));
            });
        });
    });
    let (origins, scales) = (each_row!(_row => fetch(&factors.scaled_origins)), fetch(&factors.scales));
    let (remainder, weight_scales) = (fetch(&factors.remainder), from_word(weight_scales));
    let groups = each_row!(row => add_float_product(origins[row], dots[row], scales));
    let weight_scales = widen_low_f16(weight_scales);
    let totals = add_float_pairs(add_float_pairs(groups[0], groups[1]), add_float_pairs(groups[2], groups[3]));
    add_float_product(sums, add_floats(totals, remainder), weight_scales)
}
