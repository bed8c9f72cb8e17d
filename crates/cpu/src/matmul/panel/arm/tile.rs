//! Tiles of eight rows by up to six tokens, with every sum in a register.
//!
//! `sdot` multiplies four rows by one word of a token, so its panels are as [the module](crate::matmul::panel) draws them.
//! `smmla`, and plain NEON, multiply two rows by two tokens over eight columns, so their panels pair the rows:
//!
//! ```text
//! weights    | row 0: columns 0-7   | row 1: columns 0-7   |
//! input      | token 0: columns 0-7 | token 1: columns 0-7 |     sums   | t0·r0 | t0·r1 | t1·r0 | t1·r1 |
//! ```

use super::gather::{PAIRS, group_len};
use super::{ROWS, zip_halves};
use crate::matmul::arm::registers::{load_v0_to_v3, load_v4_to_v6, unrolled};
use crate::matmul::arm::{Products, counters};
use crate::matmul::formats::Coding;
use crate::matmul::panel::{CODE_WORDS, Tile, superblock_words};
use bytemuck::cast;
use std::arch::aarch64::*;

/// Two vectors for each token. With paired rows, a pair of tokens has a 2×2 block in each of its four.
type Sums<const TOKENS: usize> = [[float32x4_t; 2]; TOKENS];

/// One group of a tile. Adding it moves the codes and the input on to the next.
struct Group {
    codes: *const [int8x16_t; 2],
    /// The rows' scales. Their biases lie eight words on.
    scales: *const f32,
    input: *const float32x4_t,
}

/// # Safety
/// As for `Microkernel::tile`.
#[inline(never)]
pub unsafe fn tile<P: Products, C: Coding, const TOKENS: usize>(p: P, tile: Tile, out: &mut Sums<TOKENS>) {
    // SAFETY: the panel and the gathered input have these groups, as the caller promises.
    unsafe {
        let mut sums = [[vdupq_n_f32(0.0); 2]; TOKENS];
        let mut input = tile.gathered.cast_const().cast();
        for octet in 0..(tile.parts * C::OCTETS).div_ceil(8) {
            let superblock = tile.panel.add(octet / C::OCTETS * superblock_words::<C>() * ROWS);
            let codes = superblock.add(octet % C::OCTETS * 2 * C::GROUP * ROWS).cast();
            let mut group =
                Group { codes, scales: superblock.add((CODE_WORDS + octet % C::OCTETS * 16) * ROWS), input };
            let end = group.scales.add((tile.parts * C::OCTETS - 8 * octet).min(8) * ROWS);
            while group.scales != end {
                match P::HAS_SDOT {
                    true => add_by_steps::<P, C, TOKENS>(p, &mut group, &mut sums),
                    false => add_by_pairs::<P, C, TOKENS>(p, &mut group, &mut sums),
                }
                group.scales = group.scales.add(ROWS);
            }
            input = group.input;
        }
        if P::PAIRS_ROWS {
            for [first, second] in sums.as_chunks_mut::<2>().0 {
                let (upper, lower) = (zip_halves(first[0], first[1]), zip_halves(second[0], second[1]));
                (*first, *second) = ([upper[0], lower[0]], [upper[1], lower[1]]);
            }
        }
        *out = sums;
    }
}

/// Finishes a pair of rows and tokens at a time, since its products take four registers.
#[inline(always)]
unsafe fn add_by_pairs<P: Products, C: Coding, const TOKENS: usize>(p: P, group: &mut Group, sums: &mut Sums<TOKENS>) {
    let steps = C::GROUP / 8;
    // SAFETY: the pointers are good for one group.
    unsafe {
        let mut weights = [[vdupq_n_s8(0); 4]; ROWS / 2];
        for (rows, weights) in weights.iter_mut().enumerate() {
            for (step, weights) in weights[..steps].iter_mut().enumerate() {
                *weights = (*group.codes.add(2 * step + rows % 2))[rows / 2];
            }
        }
        let twice = |pair: *const f32| cast(vld1q_dup_u64(pair.cast()));
        unrolled!(pair < TOKENS / 2 => {
            let sums = &mut sums.as_chunks_mut::<2>().0[pair];
            let input = |row: usize| *group.input.add(row * PAIRS + pair);
            let mut codes = [vdupq_n_s8(0); 4];
            for (step, codes) in codes[..steps].iter_mut().enumerate() {
                *codes = cast(input(step));
            }
            macro_rules! row_pairs {
                ($($rows:literal)*) => {$(
                    let (sum, scales) = (&mut sums[$rows / 2][$rows % 2], group.scales.add(2 * $rows));
                    let dots = vcvtq_f32_s32(p.two_by_two::<C>(&weights[$rows], &codes));
                    *sum = vfmaq_f32(*sum, dots, vmulq_f32(twice(scales), input(steps)));
                    if C::BIASED {
                        *sum = vfmaq_f32(*sum, twice(scales.add(8 * ROWS)), input(steps + 1));
                    }
                )*};
            }
            row_pairs!(0 1 2 3);
        });
        (group.codes, group.input) = (group.codes.add(2 * steps), group.input.add(group_len::<C>()));
    }
}

/// Keeps the whole tile's integer sums in registers, and passes eight bytes of each row and token by them at a time.
#[inline(always)]
unsafe fn add_by_steps<P: Products, C: Coding, const TOKENS: usize>(p: P, group: &mut Group, sums: &mut Sums<TOKENS>) {
    // SAFETY: the pointers are good for one group.
    unsafe {
        let mut dots = counters::zeros(TOKENS / 2);
        unrolled!(_step < C::GROUP / 8 => {
            let (w, pairs) = (load_v0_to_v3(&mut group.codes), load_v4_to_v6(&mut group.input));
            unrolled!(pair < TOKENS / 2 => {
                let ([a, b, c, d], x) = (dots[pair], pairs[pair]);
                dots[pair] = match P::PAIRS_ROWS {
                    true => [
                        p.add_two_by_two(a, w[0], x),
                        p.add_two_by_two(b, w[2], x),
                        p.add_two_by_two(c, w[1], x),
                        p.add_two_by_two(d, w[3], x),
                    ],
                    false => {
                        let (a, b) = (p.by_word::<0>(a, w[0], x), p.by_word::<0>(b, w[1], x));
                        let (c, d) = (p.by_word::<2>(c, w[0], x), p.by_word::<2>(d, w[1], x));
                        [
                            p.by_word::<1>(a, w[2], x),
                            p.by_word::<1>(b, w[3], x),
                            p.by_word::<3>(c, w[2], x),
                            p.by_word::<3>(d, w[3], x),
                        ]
                    }
                };
            });
        });

        // The rows' factors, as each of a pair's four vectors has its rows.
        let of_rows = |factors: *const f32| {
            let [low, high] = *factors.cast::<[float32x4_t; 2]>();
            match P::PAIRS_ROWS {
                true => cast([zip_halves(low, low), zip_halves(high, high)]),
                false => [low, high, low, high],
            }
        };
        let (scales, tokens) = (of_rows(group.scales), load_v4_to_v6(&mut group.input));
        unrolled!(pair < TOKENS / 2 => {
            for i in 0..4 {
                // The token's scale goes first: it is known to be moderate, and MXFP4's may be any power of two.
                let (dots, tokens) = (counters::read(dots[pair][i]).0, cast(tokens[pair]));
                let dots = match i {
                    _ if P::PAIRS_ROWS => vmulq_f32(dots, tokens),
                    0..2 => vmulq_laneq_f32::<0>(dots, tokens),
                    _ => vmulq_laneq_f32::<2>(dots, tokens),
                };
                let sum = &mut sums[2 * pair + i / 2][i % 2];
                *sum = vfmaq_f32(*sum, dots, scales[i]);
            }
        });
        if C::BIASED {
            let (biases, tokens) = (of_rows(group.scales.add(8 * ROWS)), load_v4_to_v6(&mut group.input));
            unrolled!(pair < TOKENS / 2 => {
                for i in 0..4 {
                    let (sum, tokens) = (&mut sums[2 * pair + i / 2][i % 2], cast(tokens[pair]));
                    *sum = match i {
                        _ if P::PAIRS_ROWS => vfmaq_f32(*sum, biases[i], tokens),
                        0..2 => vfmaq_laneq_f32::<0>(*sum, biases[i], tokens),
                        _ => vfmaq_laneq_f32::<2>(*sum, biases[i], tokens),
                    };
                }
            });
        }
    }
}
