//! The method for Q2_K, Q3_K and Q6_K, in which every 16 weights have a small integer for a scale, under one `f16`.
//!
//! The token has one scale for 256 values, as in ggml. So all of a superblock is summed in integers, with a row in each lane.
//!
//! ```text
//! total = Σ scale[g] * dot(codes[g], input[g])
//! minus = Σ minimum[g] * input_sum[g]                       Q6_K's offset makes its scales serve as minimums
//! sums += token_scale * (d * total - d_min * minus)
//! ```
//!
//! These types keep four groups in the bits of the same 16 bytes: a column. A superblock has two in each of its quads.

use super::{Method, Rows, each_row, gather_f16, vectors};
use crate::Isa;
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::{Format, Q2_K, Q3_K, Q6_K, Signed};
use crate::matmul::input::{Grid, Quantizer, Superblock, arm::quantize_to_one_scale};
use crate::simd::Dotprod;
use bytemuck::{Pod, Zeroable, cast, cast_ref};
use std::arch::aarch64::*;

/// What stands in place of a superblock's octets.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Factors {
    scale: Vector,
    /// Each group's sum of codes is `128 * high + low`.
    highs: Vector,
    lows: Vector,
    unused: [Vector; 9],
}

fn quantize(isa: Isa, values: &[f32], grid: Grid, token: &mut Superblock) {
    quantize_to_one_scale::<Signed<16>>(isa, values, grid, token);
    // SAFETY: the target has NEON.
    let sums = vectors(token).map(|codes| unsafe { vaddlvq_s8(codes) });
    token.octets = cast(Factors {
        scale: cast([token.octets[0].scales[0]; 4]),
        highs: cast(sums.map(|sum| (sum >> 7) as i8)),
        lows: cast(sums.map(|sum| (sum & 127) as i8)),
        unused: Zeroable::zeroed(),
    });
}

/// A byte for each group. Vector `i` has groups `4 * i` on, in a word for each row.
type ByGroup = [Vector; 4];

pub trait Columns: Format {
    /// What is left to take off the scales.
    const SCALE_OFFSET: i32 = 0;

    fn group_scales(rows: Rows) -> ByGroup;

    /// The dot products of a column's groups. The first three may be 1, 4 and 16 times too large.
    fn column(p: Dotprod, rows: Rows, quad: usize, half: usize, input: [Vector; 4]) -> [Vector; 4];

    /// The superblock's sums but for the token's scale, from the scaled dot products of each place in the columns.
    fn finish(p: Dotprod, rows: Rows, totals: [Vector; 4], scales: ByGroup, token: &Superblock) -> Vector;
}

pub struct Integers;

impl<F: Columns> Method<F> for Integers {
    const QUANTIZE: Quantizer = quantize;

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        let (scales, mut totals) = (F::group_scales(rows), [Vector::zeroed(); 4]);
        unrolled!(column < 4 => {
            let (quad, half) = (column / 2, column % 2);
            let group = |place: usize| 8 * quad + 2 * place + half;
            let dots = F::column(p, rows, quad, half, each_row!(place => fetch(&vectors(token)[group(place)])));
            let starts = each_row!(_place => fetch(const { &filled(-F::SCALE_OFFSET) }));
            let own = each_row!(i => add_byte_of_words(p, starts[i], scales[group(i) / 4], group(i) % 4));
            totals = each_row!(place => match column {
                0 => multiply_words(dots[place], own[place]),
                _ => add_product(totals[place], dots[place], own[place]),
            });
        });
        let sum = F::finish(p, rows, totals, scales, token);
        add_float_product(sums, sum, fetch(&cast_ref::<_, Factors>(&token.octets).scale))
    }
}

/// Four vectors of the rows' 16 bytes at `offset`, with a word of each row in each.
#[inline(always)]
fn load_across(rows: Rows, offset: usize) -> [Vector; 4] {
    transpose_words(each_row!(row => load(rows[row], offset)))
}

/// `Σ factors[g] * input_sum[g]`
#[inline(always)]
fn times_input_sums(p: Dotprod, factors: ByGroup, token: &Superblock) -> Vector {
    let token = cast_ref::<_, Factors>(&token.octets);
    let (highs, lows, mut parts) = (fetch(&token.highs), fetch(&token.lows), [zero(), zero()]);
    unrolled!(i < 4 => {
        parts = [add_dots_with_word(p, parts[0], factors[i], highs, i), add_dots_with_word(p, parts[1], factors[i], lows, i)];
    });
    add_product(parts[1], parts[0], filled(128))
}

#[inline(always)]
fn add_words(a: Vector, b: Vector) -> Vector {
    // SAFETY: the target has NEON.
    cast(unsafe { vaddq_s32(cast(a), cast(b)) })
}

#[inline(always)]
fn scaled(total: Vector, units: u64) -> Vector {
    let units = widen_low_f16(from_word(units));
    multiply_floats(to_floats(total), units)
}

impl Columns for Q2_K {
    #[inline(always)]
    fn group_scales(rows: Rows) -> ByGroup {
        let bytes = load_across(rows, 0);
        each_row!(i => and(bytes[i], cast([15u8; 16])))
    }

    /// A mask leaves the codes where they are.
    #[inline(always)]
    fn column(p: Dotprod, rows: Rows, quad: usize, half: usize, input: [Vector; 4]) -> [Vector; 4] {
        let mut dots = each_row!(_place => zero());
        let words = load_across(rows, 16 + 32 * quad + 16 * half);
        unrolled!(word < 4 => {
            let codes = each_row!(place => match place {
                3 => shift_bytes_down::<6>(words[word]),
                _ => and(words[word], cast([3u8 << (2 * place); 16])),
            });
            dots = each_row!(place => add_dots_with_word(p, dots[place], codes[place], input[place], word));
        });
        dots
    }

    #[inline(always)]
    fn finish(p: Dotprod, rows: Rows, [a, b, c, d]: [Vector; 4], _: ByGroup, token: &Superblock) -> Vector {
        let units = [ready(gather_f16(rows, 80)), ready(gather_f16(rows, 82))];
        let bytes = load_across(rows, 0);
        let minimums = each_row!(i => shift_bytes_down::<4>(bytes[i]));
        let total = add_words(add_shifted_down::<2>(a, b), add_shifted_down::<4>(d, c));
        let (minus, total) = (times_input_sums(p, minimums, token), scaled(total, units[0]));
        subtract_float_product(total, widen_low_f16(from_word(units[1])), to_floats(minus))
    }
}

impl Columns for Q3_K {
    const SCALE_OFFSET: i32 = 32;

    /// Eight bytes have the scales' low nibbles, and four their top bits.
    #[inline(always)]
    fn group_scales(rows: Rows) -> ByGroup {
        let [_, first, second, tops] = load_across(rows, 92);
        let tops = [shift_bytes_up::<4>(tops), shift_bytes_up::<2>(tops), tops, shift_bytes_down::<2>(tops)];
        let nibble = cast([15u8; 16]);
        let (a, b) = (insert(tops[0], first, nibble), insert(tops[1], second, nibble));
        let all = [a, b, insert_shifted_down::<4>(tops[2], first), insert_shifted_down::<4>(tops[3], second)];
        each_row!(i => and(all[i], cast([63u8; 16])))
    }

    /// A clear third bit takes four from its code, which puts ones above the other two.
    #[inline(always)]
    fn column(p: Dotprod, rows: Rows, quad: usize, half: usize, input: [Vector; 4]) -> [Vector; 4] {
        let mut dots = each_row!(_place => zero());
        let (words, thirds) = (load_across(rows, 32 + 32 * quad + 16 * half), load_across(rows, 16 * half));
        let (clear, two_bits) = (each_row!(word => not(thirds[word])), cast([3u8; 16]));
        unrolled!(word < 4 => {
            let low = [words[word], shift_bytes_down::<2>(words[word]), shift_bytes_down::<4>(words[word])];
            let ones = each_row!(place => test_bytes(clear[word], cast([1u8 << (4 * quad + place); 16])));
            let codes = each_row!(place => match low.get(place) {
                Some(&low) => insert(ones[place], low, two_bits),
                None => insert_shifted_down::<6>(ones[place], words[word]),
            });
            dots = each_row!(place => add_dots_with_word(p, dots[place], codes[place], input[place], word));
        });
        dots
    }

    #[inline(always)]
    fn finish(_: Dotprod, rows: Rows, [a, b, c, d]: [Vector; 4], _: ByGroup, _: &Superblock) -> Vector {
        scaled(add_words(add_words(a, b), add_words(c, d)), gather_f16(rows, 108))
    }
}

impl Columns for Q6_K {
    #[inline(always)]
    fn group_scales(rows: Rows) -> ByGroup {
        load_across(rows, 192)
    }

    /// It has three vectors to a column, so summing across lanes costs less than transposing them.
    #[inline(always)]
    fn column(p: Dotprod, rows: Rows, quad: usize, half: usize, input: [Vector; 4]) -> [Vector; 4] {
        let (six_bits, mut pairs) = (cast([63u8; 16]), [[Vector::zeroed(); 2]; 4]);
        let mut tops = each_row!(row => load(rows[row], 128 + 32 * quad + 16 * half));
        unrolled!(side < 2 => {
            let nibbles = each_row!(row => load(rows[row], 64 * quad + 32 * side + 16 * half));
            let high = match side {
                0 => each_row!(row => and(tops[row], six_bits)),
                _ => each_row!(row => shift_bytes_down::<2>(tops[row])),
            };
            if side == 1 {
                tops = each_row!(row => shift_bytes_down::<2>(tops[row]));
            }
            let high = each_row!(row => insert_shifted_down::<4>(high[row], nibbles[row]));
            let low = each_row!(row => insert_shifted_up::<4>(nibbles[row], tops[row]));
            let starts = each_row!(_row => zero());
            let high = each_row!(row => add_dots(p, starts[row], high[row], input[2 + side]));
            let starts = each_row!(_row => zero());
            let low = each_row!(row => and(low[row], six_bits));
            pairs[2 + side] = [add_pairs(high[0], high[1]), add_pairs(high[2], high[3])];
            let low = each_row!(row => add_dots(p, starts[row], low[row], input[side]));
            pairs[side] = [add_pairs(low[0], low[1]), add_pairs(low[2], low[3])];
        });
        each_row!(place => add_pairs(pairs[place][0], pairs[place][1]))
    }

    #[inline(always)]
    fn finish(p: Dotprod, rows: Rows, [a, b, c, d]: [Vector; 4], scales: ByGroup, token: &Superblock) -> Vector {
        let (units, total) = (ready(gather_f16(rows, 208)), add_words(add_words(a, b), add_words(c, d)));
        scaled(add_product(total, times_input_sums(p, scales, token), filled(-32)), units)
    }
}
