//! How [`super::blocks`] reads each type.

use super::{ROWS, Rows, each_row, gather_f16};
use crate::matmul::arm::in_order::*;
use crate::matmul::formats::*;
use bytemuck::cast;
use rggml_quant::{FP4_VALUES, IQ4_VALUES};

/// The first 16 weights of each row's block, and the last 16.
pub type Halves = [[Vector; ROWS]; 2];

/// What a block ends with.
#[derive(Clone, Copy)]
pub enum Codes {
    /// With a table, each nibble picks its weight.
    Nibbles(Option<[i8; 16]>),
    /// Four bytes of fifth bits, and then nibbles.
    FiveBits,
    Bytes,
}

pub trait Blocked: Format {
    const CODES: Codes;
    /// What is left to take off the codes.
    const OFFSET: i32 = 0;
    /// Whether the dot products run on from block to block. That costs an instruction, and saves five loads.
    const RUNS_ON: bool = Self::Coding::BIASED;
    /// How many words [`Blocked::gather`] fills.
    const GATHERED: usize = 1 + Self::Coding::BIASED as usize;

    /// The integer units' part of reading the factors of the blocks at `start`.
    #[inline(always)]
    fn gather(rows: Rows, start: usize) -> [u64; 2] {
        [gather_f16(rows, start), if Self::Coding::BIASED { gather_f16(rows, start + 2) } else { 0 }]
    }

    /// The scales and any biases, from those words.
    #[inline(always)]
    fn factors([scales, biases]: [Vector; 2], _words: [u64; 2]) -> [Vector; 2] {
        [widen_low_f16(scales), if Self::Coding::BIASED { widen_low_f16(biases) } else { biases }]
    }
}

impl Blocked for Q4_0 {
    const CODES: Codes = Codes::Nibbles(None);
    const OFFSET: i32 = 8;
}

impl Blocked for Q4_1 {
    const CODES: Codes = Codes::Nibbles(None);
}

impl Blocked for Q5_0 {
    const CODES: Codes = Codes::FiveBits;
}

impl Blocked for Q5_1 {
    const CODES: Codes = Codes::FiveBits;

    /// The codes have lost 16.
    #[inline(always)]
    fn factors([scales, minimums]: [Vector; 2], _: [u64; 2]) -> [Vector; 2] {
        let (scales, minimums) = (widen_low_f16(scales), widen_low_f16(minimums));
        [scales, add_float_product(minimums, scales, cast([16f32; 4]))]
    }
}

impl Blocked for Q8_0 {
    const CODES: Codes = Codes::Bytes;
    const RUNS_ON: bool = true;
}

impl Blocked for IQ4_NL {
    const CODES: Codes = Codes::Nibbles(Some(IQ4_VALUES));
}

impl Blocked for MXFP4 {
    const CODES: Codes = Codes::Nibbles(Some(FP4_VALUES));
    const GATHERED: usize = 2;

    #[inline(always)]
    fn gather(rows: Rows, start: usize) -> [u64; 2] {
        let [a, b, c, d] = each_row!(row => u64::from(FP4_SCALES[0][usize::from(rows[row][start])].to_bits()));
        [a | b << 32, c | d << 32]
    }

    #[inline(always)]
    fn factors([first, none]: [Vector; 2], [_, last]: [u64; 2]) -> [Vector; 2] {
        [with_high_half(first, last), none]
    }
}

/// The codes less 16, as [`five_bits`](super::super::five_bits) makes them.
#[inline(always)]
pub fn five_bits(nibbles: [Vector; ROWS], fifths: [Vector; ROWS]) -> Halves {
    let bytes: [Vector; 2] = cast([[0u8; 8], [1; 8], [2; 8], [3; 8]]);
    let (bits, nibble) = (cast([0x8040_2010_0804_0201u64; 2]), cast([15u8; 16]));
    let clear = each_row!(row => not(fifths[row]));
    let (low, high) = (each_row!(row => pick(clear[row], bytes[0])), each_row!(row => pick(clear[row], bytes[1])));
    let (low, high) = (each_row!(row => test_bytes(low[row], bits)), each_row!(row => test_bytes(high[row], bits)));
    [
        each_row!(row => insert(low[row], nibbles[row], nibble)),
        each_row!(row => insert_shifted_down::<4>(high[row], nibbles[row])),
    ]
}
