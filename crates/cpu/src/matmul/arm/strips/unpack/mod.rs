//! Unpacks weights into strips, two rows at a time. Their codes lose the offset, and are zipped eight bytes at a time.

mod factors;
mod nibbles;
mod planes;

use super::layout::{Layout, Stripped};
use super::{ROWS, RowLine};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::{unrolled, zip_halves};
use crate::matmul::formats::{self, Coding, Format, PART, SUPERBLOCK};
use crate::matmul::kernel::Weights;
use crate::simd::{NEON, prefetch};
use bytemuck::{Zeroable, cast};
use rggml_quant::Type;
use std::arch::aarch64::*;
use std::ops::Range;

/// A superblock of each of two rows.
type Pair<'a> = [&'a [u8]; 2];

/// Writes the pair's vector of a line.
trait Put: FnMut(usize, Vector) {}
impl<T: FnMut(usize, Vector)> Put for T {}

/// Two vectors for each of four parts. Taking each step for all of them spares a little core from waiting.
macro_rules! each {
    ($part:ident, $side:ident => $value:expr) => {
        each_of_four!($part => each_of_four!(@ $side $value, 0 1))
    };
}
use each;

/// Places past the last row repeat it, and their results are dropped.
pub fn rows<F: Stripped>(weights: &Weights, rows: Range<usize>, superblocks: Range<usize>, strips: &mut [RowLine]) {
    let (weights, len, strip_len) = (*weights, F::TYPE.row_bytes(SUPERBLOCK), superblocks.len() * F::Layout::ROW_LINES);
    let strips = &mut strips[..rows.len().div_ceil(ROWS) * strip_len];
    for (first, strip) in rows.clone().step_by(ROWS).zip(strips.chunks_exact_mut(strip_len)) {
        for pair in 0..ROWS / 2 {
            let [a, b] = [0, 1].map(|i| weights.row((first + 2 * pair + i).min(rows.end - 1)));
            for (index, lines) in superblocks.clone().zip(strip.chunks_exact_mut(F::Layout::ROW_LINES)) {
                let (a, b) = (&a[index * len..], &b[index * len..]);
                for line in 0..len.div_ceil(64) {
                    [a, b]
                        .iter()
                        .for_each(|row| prefetch(row.as_ptr().wrapping_add(ROWS * weights.stride + 64 * line)));
                }
                let mut put = |line: usize, vector: Vector| lines[line][pair] = cast(vector);
                match (a.get(..len), b.get(..len)) {
                    (Some(a), Some(b)) => unpack::<F, F::Layout>([a, b], &mut put),
                    _ if F::TYPE.block_len() < SUPERBLOCK => unpack_short::<F, F::Layout>([a, b], &mut put),
                    _ => unreachable!("rows are whole blocks"),
                }
            }
        }
    }
}

/// Rows that end part way through a superblock are padded with zeros, which no tile reads.
#[inline(never)]
fn unpack_short<F: Stripped, L: Layout>(rows: Pair, put: &mut impl Put) {
    // No type has more than nine bits for a weight.
    let mut padded = [[0; SUPERBLOCK * 9 / 8]; 2];
    (0..2).for_each(|i| padded[i][..rows[i].len()].copy_from_slice(rows[i]));
    unpack::<F, L>(padded.each_ref().map(|row| &row[..F::TYPE.row_bytes(SUPERBLOCK)]), put);
}

#[inline(always)]
fn unpack<F: Stripped, L: Layout>(rows: Pair, put: &mut impl Put) {
    let multiples = factors::put::<F, L>(rows, put);
    match F::LAYOUT {
        formats::Layout::Nibbles { .. } => nibbles::put::<F, L>(rows, put),
        formats::Layout::Planes(..) => planes::put::<F, L>(rows, multiples, put),
        formats::Layout::Codebook(..) => put_entries::<F, L>(rows, put),
        _ if matches!(F::TYPE, Type::Q5_0 | Type::Q5_1) => nibbles::put_with_fifths::<F, L>(rows, put),
        _ => put_codes::<F, L>(rows, put),
    }
}

#[inline(always)]
fn line_of<L: Layout>(column: usize) -> usize {
    column / L::GROUP * L::ROW_PITCH + column % L::GROUP / 8
}

/// What makes [`pick`] fill each half of a vector with one of that half's bytes.
#[inline(always)]
fn byte_of_each_half(byte: usize) -> Vector {
    cast([[byte as u8; 8], [8 + byte as u8; 8]])
}

#[inline(always)]
fn put_entries<F: Stripped, L: Layout>(rows: Pair, put: &mut impl Put) {
    unrolled!(quad < 2 => {
        unrolled!(part < 4 => {
            let lines = F::lines(rows, 4 * quad + part);
            unrolled!(i < 4 => {
                put(line_of::<L>((4 * quad + part) * PART + 8 * i), lines[i]);
            });
        });
    });
}

#[inline(always)]
fn put_codes<F: Format, L: Layout>([a, b]: Pair, put: &mut impl Put) {
    let offset = F::Coding::OFFSET.unwrap_or(0) as u8;
    unrolled!(quad < 2 => {
        unrolled!(pair < 2 => {
            // Two parts go through each step together, so that a little core need not wait for either.
            let (first, mut lines) = (4 * quad + 2 * pair, [[[Vector::zeroed(); 2]; 2]; 2]);
            let codes = [
                [F::codes(NEON, a, first), F::codes(NEON, b, first)],
                [F::codes(NEON, a, first + 1), F::codes(NEON, b, first + 1)],
            ];
            unrolled!(half < 2 => {
                unrolled!(i < 2 => {
                    // SAFETY: the target has NEON.
                    let signed = |row: usize| cast(unsafe { vsubq_u8(codes[i][row][half], vdupq_n_u8(offset)) });
                    lines[i][half] = [signed(0), signed(1)];
                });
            });
            unrolled!(half < 2 => {
                unrolled!(i < 2 => {
                    lines[i][half] = zip_halves(lines[i][half][0], lines[i][half][1]);
                });
            });
            unrolled!(half < 2 => {
                unrolled!(i < 2 => {
                    let line = line_of::<L>((first + i) * PART + 16 * half);
                    put(line, lines[i][half][0]);
                    put(line + 1, lines[i][half][1]);
                });
            });
        });
    });
}
