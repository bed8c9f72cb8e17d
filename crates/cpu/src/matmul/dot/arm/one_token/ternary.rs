//! The method for TQ1_0 and TQ2_0. One scale serves a superblock, so their digits need not be moved to a byte's low bits.

use super::{Method, ROWS, Rows, code_sums, each_row, gather_f16, read, vectors};
use crate::Isa;
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::{Signed, TQ1_0, TQ2_0};
use crate::matmul::input::{Grid, Quantizer, Superblock, arm::quantize_to_one_scale};
use crate::simd::Dotprod;
use bytemuck::{cast, cast_ref};

pub struct Ternary;

/// The first start cancels TQ2_0's offset for the whole superblock.
fn quantize(isa: Isa, values: &[f32], grid: Grid, token: &mut Superblock) {
    quantize_to_one_scale::<Signed<32>>(isa, values, grid, token);
    token.octets[0].starts[0] = -code_sums(token).iter().sum::<i32>();
}

/// `factor` is the token's scale for `totals`, in its first lane.
#[inline(always)]
fn add_scaled(sums: Vector, totals: [Vector; ROWS], weight_scales: u64, factor: Vector) -> Vector {
    let pairs = [add_pairs(totals[0], totals[1]), add_pairs(totals[2], totals[3])];
    let scales = widen_low_f16(from_word(weight_scales));
    let (totals, factors) = (add_pairs(pairs[0], pairs[1]), multiply_floats_by_first(scales, factor));
    add_float_product(sums, to_floats(totals), factors)
}

impl Method<TQ2_0> for Ternary {
    const QUANTIZE: Quantizer = quantize;

    /// A mask leaves a byte's digits as 1, 4 or 16 times themselves. Each of those has its own sums.
    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        let (masks, octet): ([Vector; 3], _) = (cast([[3u8; 16], [3 << 2; 16], [3 << 4; 16]]), &token.octets[0]);
        let weight_scales = ready(gather_f16(rows, 64));
        let mut bytes = each_row!(row => load(rows[row], 0));
        let mut dots =
            [each_row!(_row => fetch_word(&octet.starts[0])), each_row!(_row => zero()), each_row!(_row => zero())];
        unrolled!(vector < 4 => {
            unrolled!(pair < 2 => {
                let digits = [[3, 1], [2, 0]][pair];
                let input = |i: usize| fetch(&vectors(token)[vector / 2 * 8 + 2 * digits[i] + vector % 2]);
                let (input, mut codes) = ([input(0), input(1)], [bytes; 2]);
                unrolled!(i < 2 => {
                    codes[i] = each_row!(row => match masks.get(digits[i]) {
                        Some(&mask) => and(bytes[row], mask),
                        None => shift_bytes_down::<6>(bytes[row]),
                    });
                });
                if pair == 1 && vector < 3 {
                    bytes = each_row!(row => load(rows[row], 16 * (vector + 1)));
                }
                unrolled!(i < 2 => {
                    let dots = &mut dots[digits[i] % 3];
                    *dots = each_row!(row => add_dots(p, dots[row], codes[i][row], input[i]));
                });
            });
        });
        let totals = each_row!(row => add_shifted_down::<2>(dots[0][row], dots[1][row]));
        let totals = each_row!(row => add_shifted_down::<4>(totals[row], dots[2][row]));
        add_scaled(sums, totals, weight_scales, fetch_word(cast_ref(&octet.scales[0])))
    }
}

impl Method<TQ1_0> for Ternary {
    const QUANTIZE: Quantizer = quantize;

    /// A byte is a fraction in base three, and its first digit is what overflows when it is tripled. With 128 taken
    /// from every byte, `3 * byte - tripled` is 256 times the weight. So two dot products do without the digit.
    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        /// For each 16 bytes: the token's vector that their first digits meet, and the step to that of the next digits.
        const PLACES: [(usize, usize); 3] = [(0, 2), (1, 2), (10, 1)];
        let [signs, three]: [Vector; 2] = cast([[128u8; 16], [3; 16]]);
        let weight_scales = ready(gather_f16(rows, 52));
        let mut bytes = each_row!(row => load(rows[row], 0));
        let (mut plain, mut tripled) = (each_row!(_row => zero()), each_row!(_row => zero()));
        let mut fractions;
        macro_rules! add_digits {
            ($vector:expr) => {
                let input = fetch(&vectors(token)[$vector]);
                let next = each_row!(row => multiply_bytes(fractions[row], three));
                plain = each_row!(row => add_dots(p, plain[row], fractions[row], input));
                fractions = next;
                tripled = each_row!(row => add_dots(p, tripled[row], fractions[row], input));
            };
        }
        unrolled!(source < 3 => {
            let (first, step) = PLACES[source];
            fractions = each_row!(row => xor(bytes[row], signs));
            bytes = each_row!(row => match source {
                2 => cast([read::<u32>(rows[row], 48); 4]),
                _ => load(rows[row], 16 * (source + 1)),
            });
            add_digits!(first);
            unrolled!(digit < 4 => {
                add_digits!(first + step * (digit + 1));
            });
        });
        // The last four bytes have four digits each, which fill one vector.
        fractions = each_row!(row => xor(bytes[row], signs));
        fractions = each_row!(row => multiply_bytes(fractions[row], cast([[1u8; 4], [3; 4], [9; 4], [27; 4]])));
        add_digits!(15);
        let totals = each_row!(row => add_product(tripled[row], plain[row], cast([-3i32; 4])));
        add_scaled(sums, totals, weight_scales, cast([token.octets[0].scales[0] / -256.0; 4]))
    }
}
