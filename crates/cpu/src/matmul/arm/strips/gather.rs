//! Puts a tile's tokens in lanes, once for all the strips that they meet.

use super::layout::Layout;
use super::{TOKENS, TokenLine};
use crate::matmul::arm::Products;
use crate::matmul::arm::registers::{transpose, zip_halves};
use crate::matmul::formats::SUPERBLOCK;
use crate::matmul::input::{Octet, Superblock};
use crate::simd::ORIGIN;
use bytemuck::{cast, cast_slice};
use std::arch::aarch64::*;
use std::array::from_fn;

/// Lanes past the last token repeat it. For `sdot`, a line of factors has only its first two vectors.
#[inline(never)]
pub fn superblock<P: Products, L: Layout>(tokens: &[Superblock], lines: &mut [TokenLine]) {
    let (tokens, lines): ([_; TOKENS], _) =
        (from_fn(|i| &tokens[i.min(tokens.len() - 1)]), &mut lines[..L::TOKEN_LINES]);
    for index in 0..SUPERBLOCK / 16 {
        let codes = tokens.map(|token| cast_slice::<_, float32x4_t>(&token.codes)[index]);
        let line = 16 * index / L::GROUP * L::TOKEN_PITCH + 16 * index % L::GROUP / 8;
        [lines[line], lines[line + 1]] = match P::PAIRS_ROWS {
            true => {
                let pairs: [_; 4] = from_fn(|i| zip_halves(codes[2 * i], codes[2 * i + 1]));
                [pairs.map(|pair| pair[0]), pairs.map(|pair| pair[1])]
            }
            false => {
                let [[a, b, c, d], [e, f, g, h]] = cast::<_, [_; 2]>(codes).map(transpose);
                [[a, b, e, f], [c, d, g, h]]
            }
        };
    }

    for first in (0..L::GROUPS).step_by(4) {
        let four = |of: fn(&Octet) -> &[f32; 8]| -> [float32x4_t; TOKENS] {
            tokens.map(|token| cast(of(&token.octets[first / 8]).as_chunks::<4>().0[first % 8 / 4]))
        };
        if L::IS_FLOATS {
            for (i, scales) in in_lanes::<P>(four(|octet| &octet.scales).map(shortened)).into_iter().enumerate() {
                let line = (first + i) * L::TOKEN_PITCH + L::GROUP / 8;
                put::<P>(&mut lines[line], scales);
                // SAFETY: the target has NEON.
                put::<P>(&mut lines[line + 1], scales.map(|scales| unsafe { vmulq_n_f32(scales, -ORIGIN) }));
            }
        } else if first == 0 {
            put::<P>(&mut lines[L::GROUPS * L::TOKEN_PITCH], in_lanes::<P>(four(|octet| &octet.scales))[0]);
        }
        if L::BIASED {
            for (i, sums) in in_lanes::<P>(four(|octet| &octet.sums)).into_iter().enumerate() {
                put::<P>(&mut lines[L::bias_line(first + i, L::TOKEN_PITCH)], sums);
            }
        }
    }
}

/// Without their last two bits, scales times [`ORIGIN`] are exact.
#[inline(always)]
pub fn shortened(scales: float32x4_t) -> float32x4_t {
    cast(cast::<_, [u32; 4]>(scales).map(|bits| bits & !3))
}

/// Turns four groups' factors for each token into a line for each group.
#[inline(always)]
fn in_lanes<P: Products>(factors: [float32x4_t; TOKENS]) -> [TokenLine; 4] {
    if !P::PAIRS_ROWS {
        let [first, last] = cast::<_, [_; 2]>(factors).map(transpose);
        return from_fn(|group| [first[group], last[group], first[group], last[group]]);
    }
    // SAFETY: the target has NEON.
    let pairs = cast::<_, [_; 4]>(factors).map(|[a, b]: [_; 2]| unsafe { [vzip1q_f32(a, b), vzip2q_f32(a, b)] });
    from_fn(|group| pairs.map(|pair| zip_halves(pair[group / 2], pair[group / 2])[group % 2]))
}

#[inline(always)]
fn put<P: Products>(line: &mut TokenLine, factors: TokenLine) {
    let len = if P::PAIRS_ROWS { 4 } else { 2 };
    line[..len].copy_from_slice(&factors[..len]);
}
