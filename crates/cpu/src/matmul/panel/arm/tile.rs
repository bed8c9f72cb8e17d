//! Tiles of eight rows by up to six tokens, with every sum in a register.
//!
//! Two rows meet two tokens over eight columns, so the panels pair the rows:
//!
//! ```text
//! weights    | row 0: columns 0-7   | row 1: columns 0-7   |
//! input      | token 0: columns 0-7 | token 1: columns 0-7 |     sums   | t0·r0 | t0·r1 | t1·r0 | t1·r1 |
//! ```

use super::ROWS;
use super::gather::{PAIRS, group_len};
use crate::matmul::arm::registers::{unrolled, zip_halves};
use crate::matmul::formats::Coding;
use crate::matmul::panel::{CODE_WORDS, Tile, superblock_words};
use bytemuck::cast;
use std::arch::aarch64::*;

/// Two vectors for each token. A pair of tokens has a 2×2 block in each of its four.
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
pub unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, out: &mut Sums<TOKENS>) {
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
                add_by_pairs::<C, TOKENS>(&mut group, &mut sums);
                group.scales = group.scales.add(ROWS);
            }
            input = group.input;
        }
        for [first, second] in sums.as_chunks_mut::<2>().0 {
            let (upper, lower) = (zip_halves(first[0], first[1]), zip_halves(second[0], second[1]));
            (*first, *second) = ([upper[0], lower[0]], [upper[1], lower[1]]);
        }
        *out = sums;
    }
}

/// Finishes a pair of rows and tokens at a time, since its products take four registers.
#[inline(always)]
unsafe fn add_by_pairs<C: Coding, const TOKENS: usize>(group: &mut Group, sums: &mut Sums<TOKENS>) {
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
                    let dots = vcvtq_f32_s32(two_by_two::<C>(&weights[$rows], &codes));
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

/// A group's dot products, `[t0·r0, t0·r1, t1·r0, t1·r1]`, from vectors with eight bytes of two rows or tokens.
#[inline(always)]
fn two_by_two<C: Coding>(weights: &[int8x16_t; 4], input: &[int8x16_t; 4]) -> int32x4_t {
    // SAFETY: the target has NEON.
    unsafe {
        let add_step = |[a, b, c, d]: [int16x8_t; 4], step: usize| {
            let (straight, x) = (weights[step], input[step]);
            let swapped = vextq_s8::<8>(straight, straight);
            let low = |sum, w| vmlal_s8(sum, vget_low_s8(w), vget_low_s8(x));
            [low(a, straight), low(b, swapped), vmlal_high_s8(c, swapped, x), vmlal_high_s8(d, straight, x)]
        };
        let mut narrow = add_step(add_step([vdupq_n_s16(0); 4], 0), 1);
        if C::OFFSET.is_some() {
            // Half a group of narrow codes fits in 16 bits.
            if C::GROUP == 32 {
                narrow = add_step(add_step(narrow, 2), 3);
            }
            return vpaddlq_s16(vpaddq_s16(vpaddq_s16(narrow[0], narrow[1]), vpaddq_s16(narrow[2], narrow[3])));
        }
        let mut wide = [vpaddlq_s16(narrow[0]), vpaddlq_s16(narrow[1]), vpaddlq_s16(narrow[2]), vpaddlq_s16(narrow[3])];
        if C::GROUP == 32 {
            narrow = add_step(add_step([vdupq_n_s16(0); 4], 2), 3);
            for i in 0..4 {
                wide[i] = vpadalq_s16(wide[i], narrow[i]);
            }
        }
        vpaddq_s32(vpaddq_s32(wide[0], wide[1]), vpaddq_s32(wide[2], wide[3]))
    }
}
