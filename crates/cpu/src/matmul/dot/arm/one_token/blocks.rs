//! The method for types in which every 32 weights have a float scale.
//!
//! ```text
//! for each block:
//!     dots  = bits of ORIGIN + Σ (code - offset) * input      as floats, ORIGIN + the dot products
//!     sums += weight_scales * (dots * input_scale - ORIGIN * input_scale)
//! ```
//!
//! So two multiply-adds do all the converting and scaling. The inner one rounds once, since its last term is exact.
//! Where loads are scarcer than arithmetic, `dots` run on through a superblock, and each block takes the difference.

use super::block_types::{Blocked, Codes, Halves, five_bits};
use super::{Method, ROWS, Rows, code_sums, each_row, vectors};
use crate::Isa;
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::{Coding, Signed};
use crate::matmul::input::{Grid, Quantizer, Superblock, arm};
use crate::simd::{Dotprod, ORIGIN};
use bytemuck::{Pod, Zeroable, cast, cast_ref};
use std::array::from_fn;
use std::mem::replace;

/// What stands in place of a superblock's octets.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Factors {
    scales: [f32; 8],
    /// The bits of `ORIGIN`, and what cancels the weights' offset.
    starts: [i32; 8],
    /// In every lane, `-ORIGIN * scale`, or for a type with biases the sum of the values.
    terms: [Vector; 8],
}

fn quantize<const OFFSET: i32, const BIASED: bool>(isa: Isa, values: &[f32], grid: Grid, token: &mut Superblock) {
    arm::quantize::<Signed<32>>(isa, values, grid, token);
    // `ORIGIN` has two significant bits, so its product with a scale of 22 is exact.
    let scales = token.octets[0].scales.map(|scale| f32::from_bits((scale.to_bits() + 2) & !3));
    let starts = code_sums(token).map(|sum| ORIGIN.to_bits() as i32 - OFFSET * sum);
    let terms = if BIASED { token.octets[0].sums } else { scales.map(|scale| -ORIGIN * scale) };
    token.octets = cast(Factors { scales, starts, terms: from_fn(|i| cast([terms[i]; 4])) });
}

pub struct Blocks;

impl<F: Blocked> Method<F> for Blocks {
    const QUANTIZE: Quantizer = match (F::OFFSET, F::Coding::BIASED) {
        (8, false) => quantize::<8, false>,
        (0, false) => quantize::<0, false>,
        (0, true) => quantize::<0, true>,
        _ => unreachable!(),
    };

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        add_blocks::<F, 8>(p, rows, 0, token, sums)
    }

    #[inline(always)]
    fn add_rest(p: Dotprod, rows: Rows, token: &Superblock, mut sums: Vector) -> Vector {
        let len = F::TYPE.block_bytes();
        for block in 0..(rows[0].len() / len).min(8) {
            sums = add_blocks::<F, 1>(p, each_row!(row => &rows[row][block * len..][..len]), block, token, sums);
        }
        sums
    }
}

/// The rows start at the token's block `first`.
///
/// A block's sums are finished among the next one's products, which fill the wait between their steps.
#[inline(always)]
fn add_blocks<F: Blocked, const BLOCKS: usize>(
    p: Dotprod,
    rows: Rows,
    first: usize,
    token: &Superblock,
    mut sums: Vector,
) -> Vector {
    let (len, factors) = (F::TYPE.block_bytes(), cast_ref::<_, Factors>(&token.octets));
    let from_end = |row: usize, block: usize, bytes: usize| load(rows[row], (block + 1) * len - bytes);
    let start = |block: usize| fetch_word(&factors.starts[first + block]);
    let mut dots = if F::RUNS_ON { each_row!(_row => start(0)) } else { [Vector::zeroed(); ROWS] };
    let mut finish = Finish::new();
    let mut gathered = [[0; 2]; BLOCKS];
    let mut bytes = each_row!(row => from_end(row, 0, 16));
    unrolled!(four < BLOCKS.div_ceil(4) => {
        unrolled!(i < BLOCKS.min(4) => {
            gathered[4 * four + i] = F::gather(rows, (4 * four + i) * len);
        });
        unrolled!(i < BLOCKS.min(4) => {
            unrolled!(word < F::GATHERED => {
                gathered[4 * four + i][word] = ready(gathered[4 * four + i][word]);
            });
        });
        unrolled!(i < BLOCKS.min(4) => {
            let block = 4 * four + i;
            let mut weights: Halves = [bytes; 2];
            match F::CODES {
                Codes::Nibbles(_) => {}
                Codes::FiveBits => weights[0] = each_row!(row => from_end(row, block, 20)),
                Codes::Bytes => weights[0] = each_row!(row => from_end(row, block, 32)),
            }
            let [mut pairs, mut input] = [[Vector::zeroed(); 2]; 2];
            unrolled!(half < 2 => {
                if block > 0 {
                    pairs[half] = add_pairs(dots[2 * half], dots[2 * half + 1]);
                }
                input[half] = fetch(&vectors(token)[2 * (first + block) + half]);
            });
            if let Codes::FiveBits = F::CODES {
                weights = five_bits(bytes, weights[0]);
            }
            unrolled!(row < ROWS => {
                if !F::RUNS_ON {
                    dots[row] = start(block);
                }
                if let Codes::Nibbles(_) = F::CODES {
                    weights[1][row] = shift_bytes_down::<4>(bytes[row]);
                    weights[0][row] = and(bytes[row], cast([15u8; 16]));
                }
                if block + 1 < BLOCKS {
                    bytes[row] = from_end(row, block + 1, 16);
                }
            });
            if block > 0 {
                finish.begin::<F>(pairs, factors, first + block - 1, gathered[block - 1]);
            }
            if let Codes::Nibbles(Some(table)) = F::CODES {
                unrolled!(half < 2 => {
                    weights[half] = each_row!(row => pick(cast(table), weights[half][row]));
                });
            }
            dots = each_row!(row => add_dots(p, dots[row], weights[0][row], input[0]));
            if block > 0 {
                finish.convert::<F>(gathered[block - 1]);
            }
            dots = each_row!(row => add_dots(p, dots[row], weights[1][row], input[1]));
            if block > 0 {
                sums = finish.add_to::<F>(sums);
            }
        });
    });
    let (pairs, last) = ([add_pairs(dots[0], dots[1]), add_pairs(dots[2], dots[3])], BLOCKS - 1);
    finish.begin::<F>(pairs, factors, first + last, gathered[last]);
    finish.convert::<F>(gathered[last]);
    finish.add_to::<F>(sums)
}

/// A block on its way from integer dot products to the sums, in three steps that each wait for the one before.
struct Finish {
    dots: Vector,
    /// The dot products of the blocks before, if they run on.
    earlier: Vector,
    term: Vector,
    token_scale: Vector,
    /// The rows' scales and biases.
    factors: [Vector; 2],
}

impl Finish {
    #[inline(always)]
    fn new() -> Finish {
        let zero = Vector::zeroed();
        Finish { dots: zero, earlier: cast([ORIGIN; 4]), term: zero, token_scale: zero, factors: [zero; 2] }
    }

    #[inline(always)]
    fn begin<F: Blocked>(&mut self, pairs: [Vector; 2], token: &Factors, block: usize, gathered: [u64; 2]) {
        if F::Coding::BIASED || !F::RUNS_ON {
            self.term = fetch(&token.terms[block]);
        }
        self.token_scale = fetch_word(cast_ref(&token.scales[block]));
        self.dots = add_pairs(pairs[0], pairs[1]);
        unrolled!(i < 1 + usize::from(F::Coding::BIASED) => {
            self.factors[i] = from_word(gathered[i]);
        });
    }

    #[inline(always)]
    fn convert<F: Blocked>(&mut self, gathered: [u64; 2]) {
        self.dots = match F::RUNS_ON {
            true => subtract_floats(self.dots, replace(&mut self.earlier, self.dots)),
            false => add_float_product_by_first(self.term, self.dots, self.token_scale),
        };
        self.factors = F::factors(self.factors, gathered);
    }

    #[inline(always)]
    fn add_to<F: Blocked>(&self, mut sums: Vector) -> Vector {
        let [scales, biases] = self.factors;
        let scales = if F::RUNS_ON { multiply_floats_by_first(scales, self.token_scale) } else { scales };
        if F::Coding::BIASED {
            sums = add_float_product(sums, biases, self.term);
        }
        add_float_product(sums, self.dots, scales)
    }
}
