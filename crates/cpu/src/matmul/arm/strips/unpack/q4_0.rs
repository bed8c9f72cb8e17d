//! Q4_0, whose codes go to the top of their bytes, where flipping one bit takes off the offset.
//!
//! That is so little work that the integer units can take half of it. A word of theirs is one row's half of a vector, so
//! they zip nothing. They also gather the scales.

use super::{Lines, Pair, each};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::{each_of_four, unrolled};
use crate::matmul::arm::strips::layout::Layout;
use crate::matmul::formats::read;
use bytemuck::cast;

const BLOCK_BYTES: usize = 18;
/// Where a block's nibbles start.
const NIBBLES: usize = 2;
const TOP_BITS: [u8; 8] = [0x88; 8];
const HIGH_NIBBLES: [u8; 8] = [0xF0; 8];

/// Two values for each of four blocks.
type Quad = [[Vector; 2]; 4];

/// The steps of the vectors' blocks, the integers' blocks and the scales take turns, so that no unit waits for another.
#[inline(always)]
pub fn put<L: Layout>(rows: Pair, out: &mut Lines) {
    // The compiler applies a mask together with a shift only if it cannot see the mask.
    let mask = ready(cast(HIGH_NIBBLES));
    let bytes = each!(block, row => load(rows[row], block * BLOCK_BYTES + NIBBLES));
    put_as_words::<L>(rows, 4, mask, out);
    let signed = each!(block, row => xor(bytes[block][row], cast([TOP_BITS; 2])));
    let first_scales = halves(rows, 0);
    put_as_words::<L>(rows, 5, mask, out);
    let first_scales = widened(first_scales);
    let zipped = each!(block, half => [low_halves, high_halves][half](signed[block][0], signed[block][1]));
    let first_scales = sixteenths(first_scales);
    put_codes::<L>(0, each!(block, half => shift_bytes_up::<4>(zipped[block][half])), out);
    put_as_words::<L>(rows, 6, mask, out);
    let last_scales = halves(rows, 4);
    put_scales::<L>(0, first_scales, out);
    let last_scales = widened(last_scales);
    let high_codes = each!(block, half => and(zipped[block][half], cast([HIGH_NIBBLES; 2])));
    let last_scales = sixteenths(last_scales);
    put_codes::<L>(2, high_codes, out);
    put_as_words::<L>(rows, 7, mask, out);
    put_scales::<L>(4, last_scales, out);
}

/// Two lines of each of the first four blocks.
#[inline(always)]
fn put_codes<L: Layout>(line: usize, codes: Quad, out: &mut Lines) {
    each!(block, half => out.put(block * L::ROW_PITCH + line + half, codes[block][half]));
}

#[inline(always)]
fn put_as_words<L: Layout>(rows: Pair, block: usize, mask: u64, out: &mut Lines) {
    let packed = each_of_four!(i => load_long(rows[i % 2], block * BLOCK_BYTES + NIBBLES + 8 * (i / 2)));
    let signed = each_of_four!(i => ready(packed[i] ^ u64::from_ne_bytes(TOP_BITS)));
    let codes = each!(line, row => mask & signed[line % 2 * 2 + row] << if line < 2 { 4 } else { 0 });
    out.put_words(block * L::ROW_PITCH, codes);
}

/// The scales of four blocks. Each word has both rows' for one block, and then for the next.
#[inline(always)]
fn halves(rows: Pair, first: usize) -> [u64; 2] {
    let scales = each!(block, row => u64::from(read::<u16>(rows[row], (first + block) * BLOCK_BYTES)));
    let word = |[a, b]: [u64; 2], [c, d]: [u64; 2]| a | b << 16 | c << 32 | d << 48;
    let words = [word(scales[0], scales[1]), word(scales[2], scales[3])];
    [ready(words[0]), ready(words[1])]
}

#[inline(always)]
fn widened([a, b]: [u64; 2]) -> [Vector; 2] {
    let [a, b] = [from_word(a), from_word(b)];
    [widen_low_f16(a), widen_low_f16(b)]
}

#[inline(always)]
fn sixteenths([a, b]: [Vector; 2]) -> [Vector; 2] {
    let factor = cast([1.0f32 / 16.0; 4]);
    [multiply_floats(a, factor), multiply_floats(b, factor)]
}

#[inline(always)]
fn put_scales<L: Layout>(first: usize, scales: [Vector; 2], out: &mut Lines) {
    let lines = each_of_four!(i => [zip_low_words, zip_high_words][i % 2](scales[i / 2], scales[i / 2]));
    unrolled!(i < 4 => {
        out.put((first + i) * L::ROW_PITCH + L::GROUP / 8, lines[i]);
    });
}
