//! The method for IQ4_XS: nibbles that pick from a table, summed in integers as in [`super::integers`].

use super::{Method, ROWS, Rows, each_row, gather_f16, vectors};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::{IQ4_XS, Signed};
use crate::matmul::input::{Quantizer, Superblock, arm::quantize_to_one_scale};
use crate::simd::Dotprod;
use bytemuck::{Zeroable, cast, cast_ref};
use rggml_quant::IQ4_VALUES;
use std::arch::aarch64::*;

pub struct Lookups;

impl Method<IQ4_XS> for Lookups {
    const QUANTIZE: Quantizer = quantize_to_one_scale::<Signed<32>>;

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        let (units, scales, mut total) = (ready(gather_f16(rows, 0)), group_scales(rows), zero());
        unrolled!(pair < 4 => {
            let (mut pairs, mut own) = ([[Vector::zeroed(); 2]; 2], [Vector::zeroed(); 2]);
            unrolled!(i < 2 => {
                let group = 2 * pair + i;
                let (bytes, starts) = (each_row!(row => load(rows[row], 8 + 16 * group)), each_row!(_row => zero()));
                let input = [fetch(&vectors(token)[2 * group]), fetch(&vectors(token)[2 * group + 1])];
                let offset = fetch(const { &filled(-32) });
                let high = each_row!(row => shift_bytes_down::<4>(bytes[row]));
                let low = each_row!(row => and(bytes[row], cast([15u8; 16])));
                let high = each_row!(row => pick(cast(IQ4_VALUES), high[row]));
                let low = each_row!(row => pick(cast(IQ4_VALUES), low[row]));
                let dots = each_row!(row => add_dots(p, starts[row], high[row], input[1]));
                let dots = each_row!(row => add_dots(p, dots[row], low[row], input[0]));
                own[i] = add_byte_of_words(p, offset, scales[i], pair);
                pairs[i] = [add_pairs(dots[0], dots[1]), add_pairs(dots[2], dots[3])];
            });
            let dots = [add_pairs(pairs[0][0], pairs[0][1]), add_pairs(pairs[1][0], pairs[1][1])];
            total = add_product(add_product(total, dots[0], own[0]), dots[1], own[1]);
        });
        let (units, scale) = (widen_low_f16(from_word(units)), fetch_word(cast_ref(&token.octets[0].scales[0])));
        add_float_product(sums, to_floats(total), multiply_floats_by_first(units, scale))
    }
}

/// The even groups' six bits, and the odd groups', in a word for each row. After the `f16` come two top bits for each
/// group, and then a nibble.
#[inline(always)]
fn group_scales(rows: Rows) -> [Vector; 2] {
    let [a, b, c, d]: [Vector; ROWS] = each_row!(row => load(rows[row], 0));
    let front = [zip_low_words(a, b), zip_low_words(c, d)];
    let (tops, nibbles) = (low_halves(front[0], front[1]), high_halves(front[0], front[1]));
    let tops = pick(tops, cast([2u8, 2, 3, 3, 6, 6, 7, 7, 10, 10, 11, 11, 14, 14, 15, 15]));
    // SAFETY: the target has NEON.
    let shifted = |by: [i8; 2]| cast(unsafe { vshlq_u8(cast(tops), cast([by; 8])) });
    let even = insert(shifted([4, 0]), nibbles, cast([15u8; 16]));
    let odd = insert_shifted_down::<4>(shifted([2, -2]), nibbles);
    [and(even, cast([63u8; 16])), and(odd, cast([63u8; 16]))]
}
