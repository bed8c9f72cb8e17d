//! The method for the codebook types. It sums in integers, as [`super::integers`] does.

use super::{Method, ROWS, Rows, each_row, gather_f16};
use crate::matmul::arm::codebooks::{Entries, Flags, Indexed};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::{Coding, IQ1_M, IQ1_S, IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS, Narrow, read};
use crate::matmul::input::{Quantizer, Superblock, arm::quantize_to_one_scale};
use crate::simd::Dotprod;
use bytemuck::{cast, cast_slice};
use rggml_quant::blocks::BlockIq1M;
use std::arch::aarch64::*;
use std::mem::replace;

pub trait Scaled: Indexed {
    /// What the superblock's `f16` is multiplied by.
    const FACTOR: f32 = 0.125;
    const SCALE_BITS: u32 = 4;

    #[inline(always)]
    fn units(rows: Rows) -> u64 {
        gather_f16(rows, 0)
    }

    /// A word for each row, with the fields of a quad's scales. A scale is `2 * field + 1`.
    fn scale_words(rows: Rows, quad: usize) -> Vector;

    /// Where that word has the field of one of the quad's groups: in each nibble, or for groups of 32 in each high one.
    #[inline(always)]
    fn scale_place(_quad: usize, group: usize) -> usize {
        if Self::Coding::GROUP == 16 { 4 * group } else { 8 * group + 4 }
    }
}

pub struct Codebooks;

impl<F: Scaled> Method<F> for Codebooks {
    /// An offset of one makes each start the negated sum of its group.
    const QUANTIZE: Quantizer = quantize_to_one_scale::<Narrow<32, 1, false>>;

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        let (input, eights) = (cast_slice::<_, [i8; 8]>(&token.codes), F::Coding::GROUP / 8);
        // The dot products run on from group to group, so nothing is cleared.
        let (mut dots, mut taken, mut total) = (each_row!(_row => zero()), zero(), zero());
        unrolled!(quad < 2 => {
            let words = F::scale_words(rows, quad);
            unrolled!(part < 4 => {
                let bits = each_row!(row => F::part_bits(rows[row], 4 * quad + part));
                unrolled!(pair < 2 => {
                    let first = 4 * (4 * quad + part) + 2 * pair;
                    let loaded = [
                        Entries::load::<F>(each_row!(row => F::entries(bits[row], 2 * pair))),
                        Entries::load::<F>(each_row!(row => F::entries(bits[row], 2 * pair + 1))),
                    ];
                    let input = [fetch_half(&input[first]), fetch_half(&input[first + 1])];
                    let weights = Entries::weights::<F>(loaded);
                    unrolled!(i < 2 => {
                        dots = each_row!(row => add_dots(p, dots[row], weights[i][row], input[i]));
                    });
                    if (first + 2).is_multiple_of(eights) {
                        let place = F::scale_place(quad, first % 16 / eights);
                        let scales = odd_field::<F>(words, place);
                        let so_far = add_pairs(low_halves(dots[0], dots[1]), low_halves(dots[2], dots[3]));
                        let mut own = subtract_words(so_far, replace(&mut taken, so_far));
                        if let Flags::GroupShift = F::FLAGS {
                            let (down, start) = (sign_of_bit(words, place + 3), &token.octets[0].starts[first / 4]);
                            own = add_product_by_first(shift_words_up::<3>(own), down, fetch_word(start));
                        }
                        total = add_product(total, own, scales);
                    }
                });
            });
        });
        let (units, scale) = (widen_low_f16(from_word(F::units(rows))), F::FACTOR * token.octets[0].scales[0]);
        add_float_product(sums, to_floats(total), multiply_floats_by_first(units, cast([scale; 4])))
    }
}

#[inline(always)]
fn odd_field<F: Scaled>(words: Vector, place: usize) -> Vector {
    // SAFETY: the target has NEON.
    unsafe {
        let doubled = vshlq_u32(cast(words), vdupq_n_s32(1 - place as i32));
        cast(vorrq_u32(vandq_u32(doubled, vdupq_n_u32((2 << F::SCALE_BITS) - 1)), vdupq_n_u32(1)))
    }
}

/// 1 in the words that have this bit, and -1 in the others.
#[inline(always)]
fn sign_of_bit(words: Vector, bit: usize) -> Vector {
    // SAFETY: the target has NEON.
    cast(unsafe { vorrq_u32(vceqzq_u32(vandq_u32(cast(words), vdupq_n_u32(1 << bit))), vdupq_n_u32(1)) })
}

#[inline(always)]
fn words_at(rows: Rows, offset: usize) -> Vector {
    cast(each_row!(row => read::<u32>(rows[row], offset)))
}

/// The top byte of each of a row's four words.
#[inline(always)]
fn top_bytes([a, b, c, d]: [Vector; ROWS]) -> Vector {
    // SAFETY: the target has NEON.
    unsafe { vuzp2q_s8(cast(vuzp2q_s16(cast(a), cast(b))), cast(vuzp2q_s16(cast(c), cast(d)))) }
}

impl Scaled for IQ2_XXS {
    #[inline(always)]
    fn scale_words(rows: Rows, quad: usize) -> Vector {
        // SAFETY: the target has NEON.
        let odd_words = |row: &[u8]| unsafe { vuzp2q_s32(read(row, 2 + 32 * quad), read(row, 18 + 32 * quad)) };
        top_bytes(each_row!(row => cast(odd_words(rows[row]))))
    }
}

impl Scaled for IQ2_XS {
    #[inline(always)]
    fn scale_words(rows: Rows, quad: usize) -> Vector {
        words_at(rows, 66 + 4 * quad)
    }
}

impl Scaled for IQ2_S {
    #[inline(always)]
    fn scale_words(rows: Rows, quad: usize) -> Vector {
        words_at(rows, 74 + 4 * quad)
    }
}

impl Scaled for IQ3_XXS {
    const FACTOR: f32 = 0.25;

    #[inline(always)]
    fn scale_words(rows: Rows, quad: usize) -> Vector {
        top_bytes(each_row!(row => read(rows[row], 66 + 16 * quad)))
    }
}

impl Scaled for IQ3_S {
    const FACTOR: f32 = 1.0;

    #[inline(always)]
    fn scale_words(rows: Rows, _: usize) -> Vector {
        words_at(rows, 106)
    }

    #[inline(always)]
    fn scale_place(quad: usize, group: usize) -> usize {
        16 * quad + 4 * group
    }
}

impl Scaled for IQ1_S {
    const SCALE_BITS: u32 = 3;

    #[inline(always)]
    fn scale_words(rows: Rows, quad: usize) -> Vector {
        let [a, b, c, d] = each_row!(row => read(rows[row], 34 + 8 * quad));
        // SAFETY: the target has NEON.
        unsafe { vuzp2q_s8(vcombine_s8(a, b), vcombine_s8(c, d)) }
    }
}

impl Scaled for IQ1_M {
    const SCALE_BITS: u32 = 3;

    #[inline(always)]
    fn units(rows: Rows) -> u64 {
        let [a, b, c, d] = each_row!(row => u64::from(read::<BlockIq1M>(rows[row], 0).d().to_bits()) << (16 * row));
        a | b | c | d
    }

    #[inline(always)]
    fn scale_words(rows: Rows, quad: usize) -> Vector {
        words_at(rows, 48 + 4 * quad)
    }

    #[inline(always)]
    fn scale_place(_: usize, group: usize) -> usize {
        16 * (group / 4) + 3 * (group % 4)
    }
}
