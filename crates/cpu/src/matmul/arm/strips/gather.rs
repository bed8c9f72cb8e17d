//! Puts a tile's tokens in lanes, once for all the strips that they meet.

use super::layout::{LOW_BITS, Layout};
use super::{TOKENS, TokenLine};
use crate::matmul::arm::Products;
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::{each_of_four, unrolled};
use crate::matmul::input::{Octet, Superblock};
use crate::simd::ORIGIN;
use bytemuck::{cast, cast_slice};
use std::arch::aarch64::*;
use std::array::from_fn;

macro_rules! each_token {
    ($i:ident => $value:expr) => {
        each_of_four!(@ $i $value, 0 1 2 3 4 5 6 7)
    };
}

type Line = [Vector; 4];

/// Lanes past the last token repeat it. For `sdot`, a line of factors has only its first two vectors.
#[inline(never)]
pub fn superblock<P: Products, L: Layout>(tokens: &[Superblock], lines: &mut [TokenLine]) {
    let tokens: [_; TOKENS] = from_fn(|i| &tokens[i.min(tokens.len() - 1)]);
    let lines = &mut lines[..L::TOKEN_LINES];
    for (group, lines) in (0..L::GROUPS).zip(lines.chunks_exact_mut(L::TOKEN_PITCH)) {
        unrolled!(half < L::GROUP / 16 => {
            let codes = each_token!(i => fetch(&cast_slice(&tokens[i].codes)[group * L::GROUP / 16 + half]));
            [lines[2 * half], lines[2 * half + 1]] = cast(codes_in_lanes::<P>(codes));
        });
    }
    let factors = |of: fn(&Octet) -> &[f32; 8], four: usize| -> [float32x4_t; TOKENS] {
        each_token!(i => cast(of(&tokens[i].octets[four / 2]).as_chunks::<4>().0[four % 2]))
    };
    unrolled!(four < if L::IS_FLOATS { L::GROUPS / 4 } else { 1 } => {
        let scales = factors(|octet| &octet.scales, four);
        let scales = in_lanes::<P>(each_token!(i => cast(shortened(scales[i]))));
        unrolled!(i < if L::IS_FLOATS { 4 } else { 1 } => {
            let line = if L::IS_FLOATS { (4 * four + i) * L::TOKEN_PITCH + L::GROUP / 8 } else { L::GROUPS * L::TOKEN_PITCH };
            put::<P>(&mut lines[line], scales[i]);
            if L::IS_FLOATS || L::BIASED {
                // SAFETY: the target has NEON.
                let start = |vector: usize| cast(unsafe { vmulq_n_f32(cast(scales[i][vector]), -ORIGIN) });
                put::<P>(&mut lines[line + 1], [start(0), start(1), start(2), start(3)]);
            }
        });
        if L::IS_FLOATS && L::BIASED {
            let sums = in_lanes::<P>(cast(factors(|octet| &octet.sums, four)));
            unrolled!(i < 4 => {
                put::<P>(&mut lines[(4 * four + i + 1) * L::TOKEN_PITCH - 1], sums[i]);
            });
        }
    });
    unrolled!(octet < L::MINIMUM_LINES => {
        let line = L::GROUPS * L::TOKEN_PITCH + L::UNITS + octet;
        let sums = each_token!(i => high_and_low_bytes(whole_sums(&tokens[i].octets[octet])));
        [lines[line], lines[line + L::MINIMUM_LINES]] = cast(codes_in_lanes::<P>(sums));
    });
}

/// The sums of each group's codes, for a type with biases and one scale.
#[inline(always)]
pub fn whole_sums(octet: &Octet) -> int16x8_t {
    cast(octet.starts.as_chunks::<4>().0[0])
}

#[inline(always)]
fn high_and_low_bytes(sums: int16x8_t) -> Vector {
    // SAFETY: the target has NEON.
    unsafe { vmovn_high_s16(vshrn_n_s16::<LOW_BITS>(sums), vandq_s16(sums, vdupq_n_s16((1 << LOW_BITS) - 1))) }
}

/// Without their last two bits, scales times [`ORIGIN`] are exact.
#[inline(always)]
pub fn shortened(scales: float32x4_t) -> float32x4_t {
    // SAFETY: the target has NEON.
    cast(unsafe { vandq_u32(cast(scales), vdupq_n_u32(!3)) })
}

/// Turns 16 codes of each token into two lines.
#[inline(always)]
fn codes_in_lanes<P: Products>([a, b, c, d, e, f, g, h]: [Vector; TOKENS]) -> [Line; 2] {
    if P::PAIRS_ROWS {
        let first = [low_halves(a, b), low_halves(c, d), low_halves(e, f), low_halves(g, h)];
        return [first, [high_halves(a, b), high_halves(c, d), high_halves(e, f), high_halves(g, h)]];
    }
    let ([a, b, c, d], [e, f, g, h]) = (transpose_words([a, b, c, d]), transpose_words([e, f, g, h]));
    [[a, b, e, f], [c, d, g, h]]
}

/// Turns four groups' factors for each token into a line for each group.
#[inline(always)]
fn in_lanes<P: Products>(factors: [Vector; TOKENS]) -> [Line; 4] {
    if !P::PAIRS_ROWS {
        let [[a, b, e, f], [c, d, g, h]] = codes_in_lanes::<P>(factors);
        return [[a, e, a, e], [b, f, b, f], [c, g, c, g], [d, h, d, h]];
    }
    let pairs =
        each_token!(i => [zip_low_words, zip_high_words][i / 4](factors[2 * (i % 4)], factors[2 * (i % 4) + 1]));
    cast([
        each_token!(i => [low_halves, high_halves][i / 4](pairs[i % 4], pairs[i % 4])),
        each_token!(i => [low_halves, high_halves][i / 4](pairs[4 + i % 4], pairs[4 + i % 4])),
    ])
}

#[inline(always)]
fn put<P: Products>(line: &mut TokenLine, factors: Line) {
    unrolled!(i < if P::PAIRS_ROWS { 4 } else { 2 } => {
        line[i] = cast(factors[i]);
    });
}
