//! Eight rows by up to six tokens, with every sum in a register.

use super::gather::pair_len;
use super::products::Products;
use super::{ROWS, zip_halves};
use crate::matmul::int8::engine::{TILE_TOKENS, Tile};
use crate::matmul::int8::formats::Coding;
use crate::matmul::int8::panel::span_words;
use crate::matmul::int8::stage::CODE_WORDS;
use bytemuck::cast;
use std::arch::aarch64::*;

/// Two vectors for each token. With paired rows, a pair of tokens has a 2×2 block in each of its four.
type Sums<const TOKENS: usize> = [[float32x4_t; 2]; TOKENS];

/// Runs the block for each pair of tokens, unrolled, so that their sums stay in registers.
macro_rules! for_each_pair {
    ($pair:ident in $tokens:ident => $body:block) => {
        for_each_pair!(@ $pair $tokens $body 0 1 2)
    };
    (@ $pair:ident $tokens:ident $body:block $($index:literal)*) => {{$(
        if 2 * $index < $tokens {
            let $pair: usize = $index;
            $body
        }
    )*}};
}

/// One group of a tile.
struct Group {
    codes: *const [int8x16_t; 2],
    /// The rows' scales. Their biases lie eight words on.
    scales: *const f32,
    input: *const float32x4_t,
}

/// # Safety
/// As for `Engine::tile`.
#[inline(never)]
pub unsafe fn tile<P: Products, C: Coding, const TOKENS: usize>(p: P, tile: Tile, out: &mut Sums<TOKENS>) {
    // SAFETY: the panel and the gathered input have these groups, as the caller promises.
    unsafe {
        let mut sums = [[vdupq_n_f32(0.0); 2]; TOKENS];
        let mut input = tile.gathered.cast_const().cast();
        for run in 0..(tile.parts * C::RUNS).div_ceil(8) {
            let span = tile.panel.add(run / C::RUNS * span_words::<C>() * ROWS);
            let mut codes = span.add(run % C::RUNS * 2 * C::GROUP * ROWS).cast::<[int8x16_t; 2]>();
            let mut scales = span.add((CODE_WORDS + run % C::RUNS * 16) * ROWS);
            for _ in 0..(tile.parts * C::RUNS - 8 * run).min(8) {
                let group = Group { codes, scales, input };
                match P::PAIRS_ROWS {
                    true => add_in_pairs::<P, C, TOKENS>(p, group, &mut sums),
                    false => add_by_word::<P, C, TOKENS>(p, group, &mut sums),
                }
                (codes, scales) = (codes.add(C::GROUP / 4), scales.add(ROWS));
                input = input.add(TILE_TOKENS / 2 * pair_len::<C>());
            }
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

#[inline(always)]
unsafe fn add_in_pairs<P: Products, C: Coding, const TOKENS: usize>(p: P, group: Group, sums: &mut Sums<TOKENS>) {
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
        for_each_pair!(pair in TOKENS => {
            let sums = &mut sums.as_chunks_mut::<2>().0[pair];
            let input = group.input.add(pair * pair_len::<C>());
            let mut codes = [vdupq_n_s8(0); 4];
            for (step, codes) in codes[..steps].iter_mut().enumerate() {
                *codes = cast(*input.add(step));
            }
            macro_rules! row_pairs {
                ($($rows:literal)*) => {$(
                    let (sum, scales) = (&mut sums[$rows / 2][$rows % 2], group.scales.add(2 * $rows));
                    let dots = vcvtq_f32_s32(p.two_by_two::<C>(&weights[$rows], &codes));
                    *sum = vfmaq_f32(*sum, dots, vmulq_f32(twice(scales), *input.add(steps)));
                    if C::BIASED {
                        *sum = vfmaq_f32(*sum, twice(scales.add(8 * ROWS)), *input.add(steps + 1));
                    }
                )*};
            }
            row_pairs!(0 1 2 3);
        });
    }
}

#[inline(always)]
unsafe fn add_by_word<P: Products, C: Coding, const TOKENS: usize>(p: P, group: Group, sums: &mut Sums<TOKENS>) {
    let steps = C::GROUP / 8;
    // SAFETY: the pointers are good for one group.
    unsafe {
        let weights = std::slice::from_raw_parts(group.codes, 2 * steps);
        let (scales, biases) = (group.scales.cast::<float32x4_t>(), group.scales.add(8 * ROWS).cast::<float32x4_t>());
        for_each_pair!(pair in TOKENS => {
            let [first, second] = &mut sums.as_chunks_mut::<2>().0[pair];
            let input = group.input.add(pair * pair_len::<C>());
            let mut dots = [[vdupq_n_s32(0); 2]; 2];
            for step in 0..steps {
                let (even, odd, codes) = (weights[2 * step], weights[2 * step + 1], cast(*input.add(step)));
                for half in 0..2 {
                    dots[0][half] = p.by_word::<0>(dots[0][half], even[half], codes);
                    dots[1][half] = p.by_word::<2>(dots[1][half], even[half], codes);
                }
                for half in 0..2 {
                    dots[0][half] = p.by_word::<1>(dots[0][half], odd[half], codes);
                    dots[1][half] = p.by_word::<3>(dots[1][half], odd[half], codes);
                }
            }
            for half in 0..2 {
                let scaled = |dots| vmulq_f32(vcvtq_f32_s32(dots), *scales.add(half));
                first[half] = vfmaq_laneq_f32::<0>(first[half], scaled(dots[0][half]), *input.add(steps));
                second[half] = vfmaq_laneq_f32::<2>(second[half], scaled(dots[1][half]), *input.add(steps));
                if C::BIASED {
                    first[half] = vfmaq_laneq_f32::<0>(first[half], *biases.add(half), *input.add(steps + 1));
                    second[half] = vfmaq_laneq_f32::<2>(second[half], *biases.add(half), *input.add(steps + 1));
                }
            }
        });
    }
}
