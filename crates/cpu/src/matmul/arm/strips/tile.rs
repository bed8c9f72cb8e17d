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
//! sum += second_unit * token_scale * Σ minimum * token_sum               if there are biases
//! ```
//!
//! Little cores run instructions in order, and wait long for one that loads several registers. So each load is single, and
//! they come in batches, in the order of their use. Volatile reads and `asm!` keep the order that is written here.

use super::emit::{Results, emit};
use super::layout::{LOW_BITS, Layout, Scaling};
use super::{ROWS, RowLine, TokenLine};
use crate::matmul::arm::in_order::Vector;
use crate::matmul::arm::registers::{load, unrolled};
use crate::matmul::arm::{Products, counters, in_order};
use crate::simd::ORIGIN;
use bytemuck::{Pod, Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;
use std::ops::Range;

static ZERO: Vector = in_order::filled(0);

const PAIRS: usize = ROWS / 2;
pub type Sums = [[float32x4_t; 4]; PAIRS];
type Dots = [[int32x4_t; 4]; PAIRS];

macro_rules! multiply_add {
    ($instruction:literal, $lanes:literal, $sum:expr, $values:expr, $factors:expr) => {
        asm!(
            concat!($instruction, " {:v}.4s, {:v}.4s, {:v}.", $lanes),
            inout(vreg) $sum, in(vreg) $values, in(vreg) $factors, options(nomem, nostack, preserves_flags),
        )
    };
}

/// `sum += values * factor`, where each lane of vector `j` takes its own row's factor from `pair`.
macro_rules! by_row {
    ($instruction:literal, $sum:expr, $values:expr, $pair:expr, $j:expr) => {
        match $j % 2 {
            _ if P::PAIRS_ROWS => multiply_add!($instruction, "4s", $sum, $values, $pair),
            0 => multiply_add!($instruction, "s[0]", $sum, $values, $pair),
            _ => multiply_add!($instruction, "s[2]", $sum, $values, $pair),
        }
    };
}

/// A strip for each six rows of the results, and the tokens that meet them all.
pub struct Block<'a> {
    pub strips: &'a [RowLine],
    pub strip_len: usize,
    pub tokens: &'a [TokenLine],
    pub groups: usize,
}

/// Reading a line moves its side on to the next.
struct Operands {
    strip: *const RowLine,
    tokens: *const TokenLine,
}

/// Multiplies `2 * WIDTH` tokens by each strip. A call for each tile would cost over 1%.
///
/// # Safety
/// The operands have their groups, which but for `Floats` are whole superblocks. The outputs have the rows.
#[inline(never)]
pub unsafe fn multiply<P: Products, L: Layout, const WIDTH: usize>(p: P, block: &Block, results: &Results) {
    let (mut strip, mut results) = (block.strips.as_ptr(), results.clone());
    while !results.rows.is_empty() {
        results.prefetch::<WIDTH>();
        let mut from = Operands { strip, tokens: block.tokens.as_ptr() };
        let mut sums = Sums::zeroed();
        // SAFETY: the caller's promise.
        unsafe {
            if L::IS_FLOATS {
                let mut dots = Dots::zeroed();
                clear(&mut dots, 2..if P::PAIRS_ROWS { 2 } else { WIDTH });
                for _ in 0..block.groups {
                    add_group::<P, L, WIDTH>(p, &mut from, &mut dots, &mut sums);
                }
            } else {
                for _ in 0..block.groups / L::GROUPS {
                    // There are no registers for these sums, so they are not offered any.
                    add_superblock::<P, L, WIDTH>(p, &mut from, std::hint::black_box(&mut sums));
                }
            }
            emit::<P, WIDTH>(sums, &results);
        }
        (strip, results.rows.start) = (strip.wrapping_add(block.strip_len), results.rows.start + ROWS);
    }
}

/// Copies of a vector. Loading them spares the vector units.
#[inline(always)]
fn loaded<const WIDTH: usize, T: Pod>(vector: &Vector) -> [[T; 4]; PAIRS] {
    let mut vectors = [[T::zeroed(); 4]; PAIRS];
    unrolled!(j < WIDTH => {
        unrolled!(pair < PAIRS => {
            vectors[pair][j] = cast(in_order::fetch(vector));
        });
    });
    vectors
}

/// With `sdot`, the last four tokens' `dots` come cleared, and are left so.
#[inline(always)]
unsafe fn add_group<P: Products, L: Layout, const WIDTH: usize>(
    p: P,
    from: &mut Operands,
    dots: &mut Dots,
    sums: &mut Sums,
) {
    // SAFETY: the caller's promise.
    unsafe {
        clear(dots, 0..if P::PAIRS_ROWS { WIDTH } else { 2 });
        add_codes::<P, WIDTH>(p, L::GROUP / 8, from, dots);
        // The token's scale goes first: it is known to be moderate, and MXFP4's may be any power of two.
        match P::PAIRS_ROWS || WIDTH == 2 {
            true => scale::<P, WIDTH>(from, dots, sums),
            false => scale_among_loads::<P>(from, dots, sums),
        }
        (from.strip, from.tokens) = (from.strip.add(1), from.tokens.add(2));
        if L::BIASED {
            add_biases::<P, WIDTH>(from, sums);
        }
    }
}

#[inline(always)]
fn clear(dots: &mut Dots, vectors: Range<usize>) {
    unrolled!(j < vectors.len() => {
        unrolled!(pair < PAIRS => {
            dots[pair][vectors.start + j] = counters::zero();
        });
    });
}

#[inline(always)]
unsafe fn scale<P: Products, const WIDTH: usize>(from: &Operands, dots: &Dots, sums: &mut Sums) {
    let mut scaled = Sums::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        unrolled!(half < WIDTH / 2 => {
            let scales = factors::<P>(from.tokens, half);
            unrolled!(pair < PAIRS => {
                [scaled[pair][2 * half], scaled[pair][2 * half + 1]] = starts::<P>(from.tokens.add(1), half);
            });
            unrolled!(pair < PAIRS => {
                unrolled!(i < 2 => {
                    multiply_add!("fmla", "4s", scaled[pair][2 * half + i], dots[pair][2 * half + i], scales[i]);
                });
            });
        });
        let rows = row_line(from.strip);
        unrolled!(j < WIDTH => {
            unrolled!(pair < PAIRS => {
                add_by_row::<P>(&mut sums[pair][j], scaled[pair][j], rows[pair], j);
            });
        });
    }
}

/// The same for eight tokens and `sdot`. The Cortex-A55 can load beside these multiply-adds, and not beside a dot product.
#[inline(always)]
unsafe fn scale_among_loads<P: Products>(from: &Operands, dots: &mut Dots, sums: &mut Sums) {
    let (mut scaled, mut rows) = (Sums::zeroed(), [int8x16_t::zeroed(); PAIRS]);
    macro_rules! in_half {
        ($half:literal, $pair:ident, $j:ident => $body:block) => {
            unrolled!(i < 2 => {
                let $j = 2 * $half + i;
                unrolled!($pair < PAIRS => $body);
            })
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        let (start, scales) = (|half| cast(load(from.tokens.add(1), half)), load(from.tokens, 0));
        in_half!(0, pair, j => {
            scaled[pair][j] = start(0);
        });
        in_half!(0, pair, j => {
            multiply_add!("fmla", "4s", scaled[pair][j], dots[pair][j], scales);
            if j == 1 {
                rows[pair] = load(from.strip, pair);
            }
        });
        let scales = load(from.tokens, 1);
        in_half!(0, pair, j => {
            add_by_row::<P>(&mut sums[pair][j], scaled[pair][j], rows[pair], j);
            scaled[pair][j + 2] = start(1);
        });
        in_half!(1, pair, j => {
            multiply_add!("fmla", "4s", scaled[pair][j], dots[pair][j], scales);
            dots[pair][j] = counters::zero();
        });
        in_half!(1, pair, j => {
            add_by_row::<P>(&mut sums[pair][j], scaled[pair][j], rows[pair], j);
        });
    }
}

#[inline(always)]
unsafe fn add_superblock<P: Products, L: Layout, const WIDTH: usize>(p: P, from: &mut Operands, out: &mut Sums) {
    let mut dots = loaded::<WIDTH, _>(&ZERO);
    let mut totals = if L::SCALING == Scaling::Integers { loaded::<WIDTH, _>(&ZERO) } else { Dots::zeroed() };
    // SAFETY: the caller's promise.
    unsafe {
        // Turns of only one short group would spend too much of a little core's time on the loop.
        let is_doubled = L::SCALING == Scaling::Folded;
        for _ in 0..L::GROUPS >> u32::from(is_doubled) {
            add_codes::<P, WIDTH>(p, L::GROUP / 8, from, &mut dots);
            if is_doubled {
                add_codes::<P, WIDTH>(p, L::GROUP / 8, from, &mut dots);
            }
            if L::SCALING == Scaling::Integers {
                let steps = row_line(from.strip);
                unrolled!(j < WIDTH => {
                    unrolled!(pair < PAIRS => {
                        by_row!("mla", totals[pair][j], dots[pair][j], steps[pair], j);
                    });
                });
                from.strip = from.strip.add(1);
            }
        }
        let (totals, mut scaled) = (if L::SCALING == Scaling::Integers { totals } else { dots }, Sums::zeroed());
        let scales = token_line::<P, WIDTH>(from.tokens);
        unrolled!(j < WIDTH => {
            unrolled!(pair < PAIRS => {
                scaled[pair][j] = vmulq_f32(vcvtq_f32_s32(totals[pair][j]), scales[j]);
            });
        });
        let (units, mut sums) = (row_line(from.strip), *out);
        unrolled!(j < WIDTH => {
            unrolled!(pair < PAIRS => {
                add_by_row::<P>(&mut sums[pair][j], scaled[pair][j], units[pair], j);
            });
        });
        if L::BIASED {
            add_minimums::<P, L, WIDTH>(p, from, &mut sums);
        }
        from.strip = from.strip.add(L::UNITS + L::MINIMUM_LINES);
        from.tokens = from.tokens.add(L::UNITS + 2 * L::MINIMUM_LINES);
        *out = sums;
    }
}

/// Adds a superblock's biases as one more group of `Floats`, whose codes are the minimums. `from` is at the units.
#[inline(always)]
unsafe fn add_minimums<P: Products, L: Layout, const WIDTH: usize>(p: P, from: &Operands, sums: &mut Sums) {
    static BEFORE_SHIFT: Vector = in_order::filled(ORIGIN.to_bits() as i32 >> LOW_BITS);
    let mut dots = loaded::<WIDTH, int32x4_t>(&BEFORE_SHIFT);
    // SAFETY: the caller's promise.
    unsafe {
        let lines = |tokens| Operands { strip: from.strip.add(L::UNITS), tokens: from.tokens.add(tokens) };
        add_codes::<P, WIDTH>(p, L::MINIMUM_LINES, &mut lines(L::UNITS), &mut dots);
        unrolled!(j < WIDTH => {
            unrolled!(pair < PAIRS => {
                dots[pair][j] = cast(in_order::shift_words_up::<{ LOW_BITS as u32 }>(cast(dots[pair][j])));
            });
        });
        add_codes::<P, WIDTH>(p, L::MINIMUM_LINES, &mut lines(L::UNITS + L::MINIMUM_LINES), &mut dots);
        scale::<P, WIDTH>(&Operands { strip: from.strip.add(1), ..*from }, &dots, sums);
    }
}

/// Adds the products of up to four lines.
#[inline(always)]
unsafe fn add_codes<P: Products, const WIDTH: usize>(p: P, lines: usize, from: &mut Operands, dots: &mut Dots) {
    unrolled!(_line < lines => {
        let (rows, mut tokens): (_, [_; 4]);
        // SAFETY: the caller's promise.
        unsafe {
            (tokens, rows) = ([load(from.tokens, 0); 4], row_line(from.strip));
            unrolled!(i < WIDTH - 1 => {
                tokens[i + 1] = load(from.tokens, i + 1);
            });
            (from.strip, from.tokens) = (from.strip.add(1), from.tokens.add(1));
        }
        unrolled!(vector < WIDTH => {
            unrolled!(row < if P::PAIRS_ROWS { 1 } else { 2 } => {
                unrolled!(pair < PAIRS => {
                    let j = if P::PAIRS_ROWS { vector } else { vector / 2 * 2 + row };
                    let (sum, rows, tokens) = (dots[pair][j], rows[pair], tokens[vector]);
                    dots[pair][j] = match (row, vector % 2) {
                        _ if P::PAIRS_ROWS => p.add_two_by_two(sum, rows, tokens),
                        (0, 0) => p.by_word::<0>(sum, tokens, rows),
                        (0, _) => p.by_word::<1>(sum, tokens, rows),
                        (_, 0) => p.by_word::<2>(sum, tokens, rows),
                        (_, _) => p.by_word::<3>(sum, tokens, rows),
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
        let (biases, totals) = (row_line(from.strip), token_line::<P, WIDTH>(from.tokens));
        unrolled!(j < WIDTH => {
            unrolled!(pair < PAIRS => {
                add_by_row::<P>(&mut sums[pair][j], totals[j], biases[pair], j);
            });
        });
        (from.strip, from.tokens) = (from.strip.add(1), from.tokens.add(1));
    }
}

#[inline(always)]
unsafe fn row_line(line: *const RowLine) -> [int8x16_t; PAIRS] {
    // SAFETY: the caller's promise.
    unsafe { [load(line, 0), load(line, 1), load(line, 2)] }
}

/// The tokens' factors for each vector of sums.
#[inline(always)]
unsafe fn token_line<P: Products, const WIDTH: usize>(line: *const TokenLine) -> TokenLine {
    // SAFETY: the caller's promise.
    unsafe { cast([factors::<P>(line, 0), if WIDTH > 2 { factors::<P>(line, 1) } else { Zeroable::zeroed() }]) }
}

/// Those for the first two vectors, or the last two.
#[inline(always)]
unsafe fn factors<P: Products>(line: *const TokenLine, half: usize) -> [float32x4_t; 2] {
    // SAFETY: the caller's promise.
    unsafe { if P::PAIRS_ROWS { starts::<P>(line, half) } else { [cast(load(line, half)); 2] } }
}

/// The same in registers of their own. A multiply-add overwrites a start, and loading it spares the vector units a copy.
#[inline(always)]
unsafe fn starts<P: Products>(line: *const TokenLine, half: usize) -> [float32x4_t; 2] {
    // SAFETY: the caller's promise.
    cast([0, 1].map(|i| unsafe { load(line, if P::PAIRS_ROWS { 2 * half + i } else { half }) }))
}

#[inline(always)]
fn add_by_row<P: Products>(sum: &mut float32x4_t, values: float32x4_t, pair: int8x16_t, j: usize) {
    // SAFETY: the instruction is part of NEON, and touches only registers.
    unsafe { by_row!("fmla", *sum, values, pair, j) }
}
