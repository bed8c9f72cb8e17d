//! Unpacks weights into strips, two rows at a time. Their codes lose the offset, and are zipped eight bytes at a time.

mod factors;
mod lines;
mod nibbles;
mod planes;
mod q4_0;

use super::layout::{Layout, Stripped};
use super::{ROWS, RowLine};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::{unrolled, zip_halves};
use crate::matmul::formats::{self, Coding, Format, PART, SUPERBLOCK};
use crate::matmul::kernel::Weights;
use crate::simd::{NEON, prefetch_at};
use bytemuck::{Zeroable, cast};
use lines::Lines;
use rggml_quant::Type;
use std::arch::aarch64::*;
use std::ops::Range;
use std::slice;

/// In a superblock. No type has more than nine bits for a weight.
const MOST_BYTES: usize = SUPERBLOCK * 9 / 8;

/// A superblock of each of two rows.
type Pair<'a> = [&'a [u8]; 2];

/// Two vectors for each of four parts. Taking each step for all of them spares a little core from waiting.
macro_rules! each {
    ($part:ident, $side:ident => $value:expr) => {
        each_of_four!($part => each_of_four!(@ $side $value, 0 1))
    };
}
use each;

/// The same superblocks of some rows.
#[derive(Clone, Copy)]
struct Source {
    first: *const u8,
    stride: usize,
    rows: usize,
    superblocks: usize,
}

/// [`whole_superblocks`] for one type.
type Whole = unsafe fn(&Source, &mut [RowLine], usize);

/// Places past the last row repeat it, and their results are dropped.
pub fn rows<F: Stripped>(weights: &Weights, rows: Range<usize>, superblocks: Range<usize>, strips: &mut [RowLine]) {
    let sizes = [F::TYPE.row_bytes(SUPERBLOCK), F::Layout::ROW_LINES];
    any_rows(whole_superblocks::<F>, sizes, weights, rows, superblocks, strips)
}

/// A superblock has `len` bytes and `lines` lines.
#[inline(never)]
fn any_rows(
    unpack: Whole,
    [len, lines]: [usize; 2],
    weights: &Weights,
    rows: Range<usize>,
    superblocks: Range<usize>,
    strips: &mut [RowLine],
) {
    let (strip_len, end) = (superblocks.len() * lines, superblocks.end.min(weights.row_bytes / len));
    let (strips, whole) = (&mut strips[..rows.len().div_ceil(ROWS) * strip_len], end - superblocks.start);
    let [first, _last] = [rows.start, rows.end - 1].map(|row| weights.row(row)[superblocks.start * len..].as_ptr());
    // SAFETY: every row from the first to the last has these superblocks.
    unsafe {
        unpack(&Source { first, stride: weights.stride, rows: rows.len(), superblocks: whole }, strips, strip_len)
    };
    if end == superblocks.end {
        return;
    }
    // Rows that end part way through a superblock are padded with zeros, which no tile reads.
    let mut padded = [[0; MOST_BYTES]; ROWS];
    for (first, strip) in rows.clone().step_by(ROWS).zip(strips.chunks_exact_mut(strip_len)) {
        for (padded, row) in padded.iter_mut().zip(first..rows.end) {
            let rest = &weights.row(row)[end * len..];
            padded[..len][..rest.len()].copy_from_slice(rest);
        }
        let source = Source {
            first: padded.as_ptr().cast(),
            stride: MOST_BYTES,
            rows: ROWS.min(rows.end - first),
            superblocks: 1,
        };
        // SAFETY: each padded row has a superblock.
        unsafe { unpack(&source, &mut strip[whole * lines..], lines) };
    }
}

/// Fills the start of each strip.
///
/// # Safety
/// The source has its rows and superblocks.
#[inline(never)]
unsafe fn whole_superblocks<F: Stripped>(source: &Source, strips: &mut [RowLine], strip_len: usize) {
    let (Source { mut first, stride, rows, superblocks }, len) = (*source, F::TYPE.row_bytes(SUPERBLOCK));
    let mut left = rows - 1;
    let mut next_row = || {
        // SAFETY: the caller's promise.
        let row = unsafe { slice::from_raw_parts(first, superblocks * len) };
        (first, left) = (first.wrapping_add(if left > 0 { stride } else { 0 }), left.saturating_sub(1));
        row
    };
    for strip in strips.chunks_exact_mut(strip_len) {
        let strip = &mut strip[..superblocks * F::Layout::ROW_LINES];
        for pair in 0..ROWS / 2 {
            let rows = next_row().chunks_exact(len).zip(next_row().chunks_exact(len));
            for ((a, b), lines) in rows.zip(strip.chunks_exact_mut(F::Layout::ROW_LINES)) {
                fetch_next_strip([a, b], stride);
                unpack::<F, F::Layout>([a, b], &mut Lines { lines, pair });
            }
        }
    }
}

#[inline(always)]
fn fetch_next_strip(rows: Pair, stride: usize) {
    for row in rows {
        macro_rules! lines {
            ($($offset:literal)*) => {$(
                if $offset < row.len() {
                    prefetch_at::<$offset>(row.as_ptr().wrapping_add(ROWS * stride));
                }
            )*};
        }
        lines!(0 64 128 192 256);
    }
}

#[inline(always)]
fn unpack<F: Stripped, L: Layout>(rows: Pair, out: &mut Lines) {
    if F::TYPE == Type::Q4_0 {
        return q4_0::put::<L>(rows, out);
    }
    let multiples = factors::put::<F, L>(rows, out);
    match F::LAYOUT {
        formats::Layout::Nibbles { .. } => nibbles::put::<F, L>(rows, out),
        formats::Layout::Planes(..) => planes::put::<F, L>(rows, multiples, out),
        formats::Layout::Codebook(..) => put_entries::<F, L>(rows, out),
        _ if matches!(F::TYPE, Type::Q5_0 | Type::Q5_1) => nibbles::put_with_fifths::<F, L>(rows, out),
        _ => put_codes::<F, L>(rows, out),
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
fn put_entries<F: Stripped, L: Layout>(rows: Pair, out: &mut Lines) {
    unrolled!(quad < 2 => {
        unrolled!(part < 4 => {
            let lines = F::lines(rows, 4 * quad + part);
            unrolled!(i < 4 => {
                out.put(line_of::<L>((4 * quad + part) * PART + 8 * i), lines[i]);
            });
        });
    });
}

#[inline(always)]
fn put_codes<F: Format, L: Layout>([a, b]: Pair, out: &mut Lines) {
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
                    out.put(line, lines[i][half][0]);
                    out.put(line + 1, lines[i][half][1]);
                });
            });
        });
    });
}
