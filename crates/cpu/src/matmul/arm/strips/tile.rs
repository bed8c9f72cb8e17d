//! Tiles of six rows by four or eight tokens. Each pair of rows has up to four vectors of sums:
//!
//! ```text
//! smmla   vector j        | row 0: tokens 2j, 2j+1 | row 1: tokens 2j, 2j+1 |
//! sdot    vector 2h + r   | row r: tokens 4h to 4h+3                        |
//! ```
//!
//! With `Floats`, a group's dot products start from the bits of `ORIGIN`, which makes them floats (see [`counters`]).
//! The tokens' start is `-ORIGIN * scale`, so one fused multiply-add both takes that off and scales them:
//!
//! ```text
//! sum += row_scale * (start + dots * token_scale)
//! ```
//!
//! With `Integers` the dot products run on through a superblock, and are never cleared. A group's step is its scale less
//! the next group's, so each group is counted by the steps from its own on, which add up to its scale:
//!
//! ```text
//! for each group:  dots += its products;  total += dots * step          in i32, which may wrap on the way
//! sum += unit * token_scale * total
//! ```

use super::layout::{Layout, Scaling};
use super::{ROWS, RowLine, TOKENS, TokenLine};
use crate::matmul::arm::registers::{load_v0_to_v3, load_v4_to_v6, settled, unrolled, zip_halves};
use crate::matmul::arm::{Products, counters};
use crate::simd::F32x4;
use bytemuck::{Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;
use std::ops::Range;

const PAIRS: usize = ROWS / 2;
type Sums = [[float32x4_t; 4]; PAIRS];
type Dots = [[int32x4_t; 4]; PAIRS];

/// Reading a line moves its side on to the next.
pub struct Operands {
    pub strip: *const RowLine,
    pub tokens: *const TokenLine,
    pub groups: usize,
}

pub struct Results<'a> {
    /// For each token.
    pub outputs: &'a [*mut f32],
    /// The strip's first row, and the end of those to write.
    pub rows: Range<usize>,
    pub add: bool,
}

/// Multiplies `2 * WIDTH` tokens.
///
/// # Safety
/// The operands have their groups, which but for `Floats` are whole superblocks. The outputs have the rows.
#[inline(never)]
pub unsafe fn multiply<P: Products, L: Layout, const WIDTH: usize>(p: P, from: &Operands, results: Results) {
    // Left in the caller's memory, the pointers would be stored at every step.
    let mut from = Operands { strip: from.strip, tokens: from.tokens, groups: from.groups };
    let mut sums = Sums::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        if L::IS_FLOATS {
            for _ in 0..from.groups {
                add_group::<P, L, WIDTH>(p, &mut from, &mut sums);
            }
        } else {
            for _ in 0..from.groups / L::GROUPS {
                // There are no registers for these sums, so they are not offered any.
                add_superblock::<P, L, WIDTH>(p, &mut from, std::hint::black_box(&mut sums));
            }
        }
        emit::<P, WIDTH>(sums, results);
    }
}

#[inline(always)]
unsafe fn add_group<P: Products, L: Layout, const WIDTH: usize>(p: P, from: &mut Operands, sums: &mut Sums) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut dots = counters::zeros();
        add_codes::<P, L, WIDTH>(p, from, &mut dots);
        let rows = load_v4_to_v6(&mut from.strip);
        unrolled!(j < WIDTH => {
            // The token's scale goes first: it is known to be moderate, and MXFP4's may be any power of two.
            let (scales, mut scaled) = (factors::<P>(from.tokens, j), [float32x4_t::zeroed(); PAIRS]);
            unrolled!(pair < PAIRS => {
                scaled[pair] = vfmaq_f32(factors::<P>(from.tokens.add(1), j), cast(dots[pair][j]), scales);
            });
            unrolled!(pair < PAIRS => {
                sums[pair][j] = settled(F32x4(add_by_row::<P>(sums[pair][j], scaled[pair], rows[pair], j))).0;
            });
        });
        from.tokens = from.tokens.add(2);
        if L::BIASED {
            add_biases::<P, WIDTH>(from, sums);
        }
    }
}

#[inline(always)]
unsafe fn add_superblock<P: Products, L: Layout, const WIDTH: usize>(p: P, from: &mut Operands, out: &mut Sums) {
    let (mut dots, mut totals) = (Dots::zeroed(), Dots::zeroed());
    // SAFETY: the caller's promise.
    unsafe {
        for _ in 0..L::GROUPS {
            add_codes::<P, L, WIDTH>(p, from, &mut dots);
            if L::SCALING == Scaling::Integers {
                let steps = load_v4_to_v6(&mut from.strip);
                unrolled!(pair < PAIRS => {
                    unrolled!(j < WIDTH => {
                        add_multiple::<P>(&mut totals[pair][j], dots[pair][j], steps[pair], j);
                    });
                });
            }
        }
        let (totals, mut sums) = (if L::SCALING == Scaling::Integers { totals } else { dots }, *out);
        let units = load_v4_to_v6(&mut from.strip);
        unrolled!(j < WIDTH => {
            let scales = factors::<P>(from.tokens, j);
            unrolled!(pair < PAIRS => {
                let scaled = vmulq_f32(vcvtq_f32_s32(totals[pair][j]), scales);
                sums[pair][j] = add_by_row::<P>(sums[pair][j], scaled, units[pair], j);
            });
        });
        from.tokens = from.tokens.add(1);
        for _ in 0..if L::BIASED { L::GROUPS } else { 0 } {
            add_biases::<P, WIDTH>(from, &mut sums);
        }
        *out = sums;
    }
}

/// Adds one group's products.
#[inline(always)]
unsafe fn add_codes<P: Products, L: Layout, const WIDTH: usize>(p: P, from: &mut Operands, dots: &mut Dots) {
    unrolled!(_line < L::GROUP / 8 => {
        // SAFETY: the caller's promise.
        let (rows, tokens) = unsafe { (load_v4_to_v6(&mut from.strip), load_v0_to_v3(&mut from.tokens)) };
        unrolled!(word < if P::PAIRS_ROWS { 1 } else { 2 } => {
            unrolled!(pair < PAIRS => {
                unrolled!(j < WIDTH => {
                    let (sum, rows, four) = (dots[pair][j], rows[pair], tokens[j / 2 * 2 + word]);
                    dots[pair][j] = match (j % 2, word) {
                        _ if P::PAIRS_ROWS => p.add_two_by_two(sum, rows, tokens[j]),
                        (0, 0) => p.by_word::<0>(sum, four, rows),
                        (0, _) => p.by_word::<1>(sum, four, rows),
                        (_, 0) => p.by_word::<2>(sum, four, rows),
                        (_, _) => p.by_word::<3>(sum, four, rows),
                    };
                });
            });
        });
    });
}

#[inline(always)]
unsafe fn add_biases<P: Products, const WIDTH: usize>(from: &mut Operands, sums: &mut Sums) {
    // SAFETY: the caller's promise.
    unsafe {
        let biases: [int8x16_t; PAIRS] = cast(from.strip.read());
        unrolled!(j < WIDTH => {
            let totals = factors::<P>(from.tokens, j);
            unrolled!(pair < PAIRS => {
                sums[pair][j] = add_by_row::<P>(sums[pair][j], totals, biases[pair], j);
            });
        });
        (from.strip, from.tokens) = (from.strip.add(1), from.tokens.add(1));
    }
}

/// The tokens' factors for vector `j`. A multiply-add overwrites a start, and loading it again spares the vector units a copy.
#[inline(always)]
unsafe fn factors<P: Products>(line: *const TokenLine, j: usize) -> float32x4_t {
    // SAFETY: the caller's promise.
    unsafe { line.cast::<float32x4_t>().add(if P::PAIRS_ROWS { j } else { j / 2 }).read_volatile() }
}

/// `sum + values * factor`, where each lane of vector `j` takes its own row's factor from `pair`.
#[inline(always)]
fn add_by_row<P: Products>(sum: float32x4_t, values: float32x4_t, pair: int8x16_t, j: usize) -> float32x4_t {
    // SAFETY: the target has NEON.
    unsafe {
        match j % 2 {
            _ if P::PAIRS_ROWS => vfmaq_f32(sum, values, cast(pair)),
            0 => vfmaq_laneq_f32::<0>(sum, values, cast(pair)),
            _ => vfmaq_laneq_f32::<2>(sum, values, cast(pair)),
        }
    }
}

/// The same in integers. As `asm!` it keeps its place among the products.
#[inline(always)]
fn add_multiple<P: Products>(sum: &mut int32x4_t, values: int32x4_t, pair: int8x16_t, j: usize) {
    macro_rules! by {
        ($lanes:literal) => {
            asm!(
                concat!("mla {:v}.4s, {:v}.4s, {:v}.", $lanes),
                inout(vreg) *sum, in(vreg) values, in(vreg) pair, options(nomem, nostack, preserves_flags),
            )
        };
    }
    // SAFETY: the instruction is part of NEON, and touches only registers.
    unsafe {
        match j % 2 {
            _ if P::PAIRS_ROWS => by!("4s"),
            0 => by!("s[0]"),
            _ => by!("s[2]"),
        }
    }
}

#[inline(always)]
unsafe fn emit<P: Products, const WIDTH: usize>(sums: Sums, Results { outputs, rows, add }: Results) {
    // SAFETY: the caller's promise, and the target has NEON.
    unsafe {
        // Each token's first four rows, and its last two.
        let mut by_token = [(float32x4_t::zeroed(), float32x2_t::zeroed()); TOKENS];
        unrolled!(j < WIDTH => {
            // Two tokens' sums for a pair of rows, token by token.
            let [a, b, c] = sums.map(|pair| match j % 2 {
                _ if P::PAIRS_ROWS => vzip1q_f32(pair[j], vextq_f32::<2>(pair[j], pair[j])),
                0 => vzip1q_f32(pair[j / 2 * 2], pair[j / 2 * 2 + 1]),
                _ => vzip2q_f32(pair[j / 2 * 2], pair[j / 2 * 2 + 1]),
            });
            let [first, second] = match P::PAIRS_ROWS {
                true => [vuzp1q_f32(sums[0][j], sums[1][j]), vuzp2q_f32(sums[0][j], sums[1][j])],
                false => zip_halves(a, b),
            };
            (by_token[2 * j], by_token[2 * j + 1]) = ((first, vget_low_f32(c)), (second, vget_high_f32(c)));
        });
        if outputs.len() < 2 * WIDTH || rows.len() < ROWS {
            return emit_edge(by_token, Results { outputs, rows, add });
        }
        for token in 0..2 * WIDTH {
            let ((mut first, mut last), out) = (by_token[token], outputs[token].add(rows.start));
            let (first_out, last_out) = (out.cast::<float32x4_t>(), out.add(4).cast::<float32x2_t>());
            if add {
                (first, last) =
                    (vaddq_f32(first, first_out.read_unaligned()), vadd_f32(last, last_out.read_unaligned()));
            }
            first_out.write_unaligned(first);
            last_out.write_unaligned(last);
        }
    }
}

#[inline(never)]
unsafe fn emit_edge(by_token: [(float32x4_t, float32x2_t); TOKENS], Results { outputs, rows, add }: Results) {
    for (output, (first, last)) in outputs.iter().zip(by_token) {
        let ([a, b, c, d], [e, f]): ([f32; 4], [f32; 2]) = (cast(first), cast(last));
        for (row, sum) in rows.clone().zip([a, b, c, d, e, f]) {
            // SAFETY: the caller's promise.
            unsafe { output.add(row).write_unaligned(if add { sum + output.add(row).read_unaligned() } else { sum }) };
        }
    }
}
