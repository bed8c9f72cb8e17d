//! The method for Q4_K and Q5_K. It sums as [`super::integers`] does, for groups of 32.
//!
//! The rows' headers are transposed, so that a few instructions unpack all their six-bit scales and minimums.

use super::{Method, ROWS, Rows, code_sums, each_row, gather_f16, vectors};
use crate::Isa;
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::{Products, registers::unrolled};
use crate::matmul::formats::{Coding, Format, Signed};
use crate::matmul::input::{Grid, Quantizer, Superblock, arm::quantize_to_one_scale};
use crate::simd::{Dotprod, ORIGIN};
use bytemuck::{Pod, Zeroable, cast, cast_ref};

/// What stands in place of a superblock's octets.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Factors {
    scale: [f32; 4],
    /// Each group's sum of codes is `128 * high + low`. The highs come first.
    split_sums: Vector,
    /// What each group's dot products start from.
    starts: [Vector; 8],
    unused: [Vector; 2],
}

/// Q5_K's codes are unpacked with their offset taken off, and the starts put it back.
fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, token: &mut Superblock) {
    quantize_to_one_scale::<Signed<32>>(isa, values, grid, token);
    let sums = code_sums(token);
    token.octets = cast(Factors {
        scale: [token.octets[0].scales[0]; 4],
        split_sums: cast([sums.map(|sum| (sum >> 7) as i8), sums.map(|sum| (sum & 127) as i8)]),
        starts: sums.map(|sum| cast([C::OFFSET.unwrap_or(0) * sum, 0, 0, 0])),
        unused: Zeroable::zeroed(),
    });
}

/// For [`pick`]: each word's first byte alone, its second, and so on.
static BYTE_OF_WORDS: [[[u8; 4]; ROWS]; 4] = {
    let (mut indices, mut i) = ([[[0xFF; 4]; ROWS]; 4], 0);
    while i < 16 {
        indices[i % 4][i / 4][0] = i as u8;
        i += 1;
    }
    indices
};

/// A sum that starts from these, and is shifted up by seven, is a float that counts from `ORIGIN`.
static SHIFTED_ORIGINS: Vector = filled(ORIGIN.to_bits() as i32 >> 7);

static SINGLE_BITS: [[u8; 16]; 8] = [[1; 16], [2; 16], [4; 16], [8; 16], [16; 16], [32; 16], [64; 16], [128; 16]];

/// The rows' six-bit factors, with a word of each vector for each row.
struct Headers {
    /// Those of the first four groups, and of the last four.
    scales: [Vector; 2],
    minimums: [Vector; 2],
}

impl Headers {
    #[inline(always)]
    fn unpack([a, b, c, d]: [Vector; ROWS], nibble: Vector) -> Headers {
        let (front, back) = ([zip_low_words(a, b), zip_low_words(c, d)], [zip_high_words(a, b), zip_high_words(c, d)]);
        let scales = high_halves(front[0], front[1]);
        let (minimums, nibbles) = (low_halves(back[0], back[1]), high_halves(back[0], back[1]));
        let (tops, six_bits) = ([shift_bytes_down::<2>(scales), shift_bytes_down::<2>(minimums)], cast([63u8; 16]));
        let (scales, minimums) = (and(scales, six_bits), and(minimums, six_bits));
        Headers {
            scales: [scales, insert(tops[0], nibbles, nibble)],
            minimums: [minimums, insert_shifted_down::<4>(tops[1], nibbles)],
        }
    }
}

pub struct SixBitScales;

impl<F: Format> Method<F> for SixBitScales {
    const QUANTIZE: Quantizer = quantize::<F::Coding>;

    /// Each 32 bytes hold a pair of groups, one in the low nibbles and one in the high.
    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        let (factors, nibble) = (cast_ref::<_, Factors>(&token.octets), cast([15u8; 16]));
        let start = F::TYPE.block_bytes() - 128;
        let has_fifth_bits = start > 16;
        let units = [ready(gather_f16(rows, 0)), ready(gather_f16(rows, 2))];
        let headers = each_row!(row => load(rows[row], 0));
        let mut bytes = each_row!(row => load(rows[row], start));
        let Headers { scales, minimums } = Headers::unpack(headers, nibble);
        let (mut totals, mut waiting) = (Vector::zeroed(), None);
        unrolled!(pair < 4 => {
            let mut dots = [[Vector::zeroed(); ROWS]; 2];
            unrolled!(half < 2 => {
                let input = [fetch(&vectors(token)[4 * pair + half]), fetch(&vectors(token)[4 * pair + 2 + half])];
                let (mut codes, next) = ([bytes; 2], 2 * pair + half + 1);
                if has_fifth_bits {
                    // As in `five_bits`, a clear bit puts ones above its nibble.
                    let bits = [load(&SINGLE_BITS[2 * pair], 0), load(&SINGLE_BITS[2 * pair + 1], 0)];
                    let fifths = each_row!(row => load(rows[row], 16 + 16 * half));
                    let clear = each_row!(row => not(fifths[row]));
                    codes[1] = each_row!(row => test_bytes(clear[row], bits[1]));
                    codes[0] = each_row!(row => test_bytes(clear[row], bits[0]));
                    codes[1] = each_row!(row => insert_shifted_down::<4>(codes[1][row], bytes[row]));
                    codes[0] = each_row!(row => insert(codes[0][row], bytes[row], nibble));
                }
                unrolled!(row < ROWS => {
                    if !has_fifth_bits {
                        codes[1][row] = shift_bytes_down::<4>(bytes[row]);
                        codes[0][row] = and(bytes[row], nibble);
                    }
                    if half == 0 {
                        dots[1][row] = fetch(&factors.starts[2 * pair + 1]);
                        dots[0][row] = fetch(&factors.starts[2 * pair]);
                    } else if next < 8 {
                        bytes[row] = load(rows[row], start + 16 * next);
                    }
                });
                dots[1] = each_row!(row => add_dots(p, dots[1][row], codes[1][row], input[1]));
                if half == 0 {
                    bytes = each_row!(row => load(rows[row], start + 16 * next));
                }
                if let Some((dots, scales)) = waiting.take() {
                    totals = add_product(totals, dots, scales);
                }
                dots[0] = each_row!(row => add_dots(p, dots[0][row], codes[0][row], input[0]));
            });
            let [low, high] = dots;
            let high = [add_pairs(high[0], high[1]), add_pairs(high[2], high[3])];
            let indices = |group: usize| load(BYTE_OF_WORDS[group % 4].as_flattened(), 0);
            let indices = [indices(2 * pair), indices(2 * pair + 1)];
            let low = [add_pairs(low[0], low[1]), add_pairs(low[2], low[3])];
            let (high_scales, high) = (pick(scales[pair / 2], indices[1]), add_pairs(high[0], high[1]));
            let (low_scales, low) = (pick(scales[pair / 2], indices[0]), add_pairs(low[0], low[1]));
            totals = if pair == 0 { multiply_words(high, high_scales) } else { add_product(totals, high, high_scales) };
            waiting = Some((low, low_scales));
        });

        // Two chains of steps take turns here: that of the minimums, and that of the totals.
        let (split_sums, scale) = (fetch(&factors.split_sums), fetch(cast_ref(&factors.scale)));
        let (minus, units) = (fetch(&SHIFTED_ORIGINS), [from_word(units[0]), from_word(units[1])]);
        let minus = p.by_word::<0>(cast(minus), minimums[0], split_sums);
        let minus = p.by_word::<1>(minus, minimums[1], split_sums);
        if let Some((dots, scales)) = waiting {
            totals = add_product(totals, dots, scales);
        }
        let minus = shift_words_up::<7>(cast(minus));
        let units = [widen_low_f16(units[0]), widen_low_f16(units[1])];
        let minus = p.by_word::<2>(cast(minus), minimums[0], split_sums);
        let totals = to_floats(totals);
        let minus = p.by_word::<3>(minus, minimums[1], split_sums);
        let totals = multiply_floats(totals, units[0]);
        let minus = subtract_floats(cast(minus), cast([ORIGIN; 4]));
        add_float_product(sums, subtract_float_product(totals, minus, units[1]), scale)
    }
}
