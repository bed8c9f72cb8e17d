//! The method for Q4_0, whose every 32 weights have a float scale.
//!
//! ```text
//! for each block:
//!     dots  = bits of ORIGIN + Σ (code - offset) * input      as floats, ORIGIN + the dot products
//!     sums += weight_scales * (dots * input_scale - ORIGIN * input_scale)
//! ```
//!
//! So two multiply-adds do all the converting and scaling. The inner one rounds once, since its last term is exact.
//! It trades arithmetic for loads, which does not suit Q8_0: its own loads fill a Cortex-A76.

use super::{Method, ROWS, Rows, code_sums, each_row, gather_f16, vectors};
use crate::Isa;
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::{Coding, Format, Q4_0};
use crate::matmul::input::{Grid, Quantizer, Superblock, arm};
use crate::simd::{Dotprod, ORIGIN};
use bytemuck::{Pod, Zeroable, cast, cast_ref};
use std::array::from_fn;

/// What stands in place of a superblock's octets.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Factors {
    scales: [f32; 8],
    /// The bits of `ORIGIN`, and what cancels the weights' offset.
    starts: [i32; 8],
    /// `-ORIGIN * scale` in every lane.
    scaled_origins: [Vector; 8],
}

fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, token: &mut Superblock) {
    arm::quantize::<C>(isa, values, grid, token);
    // `ORIGIN` has two significant bits, so its product with a scale of 22 is exact.
    let scales = token.octets[0].scales.map(|scale| f32::from_bits((scale.to_bits() + 2) & !3));
    let starts = code_sums(token).map(|sum| ORIGIN.to_bits() as i32 - C::OFFSET.unwrap_or(0) * sum);
    token.octets = cast(Factors { scales, starts, scaled_origins: from_fn(|i| cast([-ORIGIN * scales[i]; 4])) });
}

pub struct Blocks;

impl Method<Q4_0> for Blocks {
    const QUANTIZE: Quantizer = quantize::<<Q4_0 as Format>::Coding>;

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        add_blocks::<8>(p, rows, 0, token, sums)
    }

    #[inline(always)]
    fn add_rest(p: Dotprod, rows: Rows, token: &Superblock, mut sums: Vector) -> Vector {
        let len = Q4_0::TYPE.block_bytes();
        for block in 0..(rows[0].len() / len).min(8) {
            sums = add_blocks::<1>(p, each_row!(row => &rows[row][block * len..][..len]), block, token, sums);
        }
        sums
    }
}

/// The rows start at the token's block `first`.
///
/// A block's sums are finished among the next one's products, which fill the wait between their steps.
#[inline(always)]
fn add_blocks<const BLOCKS: usize>(
    p: Dotprod,
    rows: Rows,
    first: usize,
    token: &Superblock,
    mut sums: Vector,
) -> Vector {
    let (len, factors) = (Q4_0::TYPE.block_bytes(), cast_ref::<_, Factors>(&token.octets));
    let codes = |row: usize, block: usize| load(rows[row], block * len + 2);
    let nibble: Vector = cast([15u8; 16]);
    let mut dots = [Vector::zeroed(); ROWS];
    let [mut origins, mut token_scale] = [Vector::zeroed(); 2];
    let mut weight_scales = [0; BLOCKS];
    let mut bytes = each_row!(row => codes(row, 0));
    unrolled!(four < BLOCKS.div_ceil(4) => {
        unrolled!(i < BLOCKS.min(4) => {
            weight_scales[4 * four + i] = gather_f16(rows, (4 * four + i) * len);
        });
        unrolled!(i < BLOCKS.min(4) => {
            weight_scales[4 * four + i] = ready(weight_scales[4 * four + i]);
        });
        unrolled!(i < BLOCKS.min(4) => {
            let block = 4 * four + i;
            let mut pairs = [Vector::zeroed(); 2];
            let mut input = [Vector::zeroed(); 2];
            unrolled!(half < 2 => {
                if block > 0 {
                    pairs[half] = add_pairs(dots[2 * half], dots[2 * half + 1]);
                }
                input[half] = fetch(&vectors(token)[2 * (first + block) + half]);
            });
            let mut weights = [[Vector::zeroed(); ROWS]; 2];
            unrolled!(row < ROWS => {
                dots[row] = fetch_word(&factors.starts[first + block]);
                weights[1][row] = shift_bytes_down::<4>(bytes[row]);
                weights[0][row] = and(bytes[row], nibble);
                if block + 1 < BLOCKS {
                    bytes[row] = codes(row, block + 1);
                }
            });
            let mut last = None;
            if block > 0 {
                origins = fetch(&factors.scaled_origins[first + block - 1]);
                token_scale = fetch_word(cast_ref(&factors.scales[first + block - 1]));
                last = Some((add_pairs(pairs[0], pairs[1]), from_word(weight_scales[block - 1])));
            }
            dots = each_row!(row => add_dots(p, dots[row], weights[0][row], input[0]));
            let last = last.map(#[inline(always)] |(dots, scales)| {
                (add_float_product_by_first(origins, dots, token_scale), widen_low_f16(scales))
            });
            dots = each_row!(row => add_dots(p, dots[row], weights[1][row], input[1]));
            if let Some((dots, scales)) = last {
                sums = add_float_product(sums, dots, scales);
            }
        });
    });
    let last = BLOCKS - 1;
    let pairs = [add_pairs(dots[0], dots[1]), add_pairs(dots[2], dots[3])];
    origins = fetch(&factors.scaled_origins[first + last]);
    token_scale = fetch_word(cast_ref(&factors.scales[first + last]));
    let scales = from_word(weight_scales[last]);
    let (dots, scales) = (add_pairs(pairs[0], pairs[1]), widen_low_f16(scales));
    add_float_product(sums, add_float_product_by_first(origins, dots, token_scale), scales)
}
