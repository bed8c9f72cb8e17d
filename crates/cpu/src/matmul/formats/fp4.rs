//! The formats with four-bit floats, whose doubled values are small integers.

use super::*;
use rggml_quant::FP4_VALUES;
use rggml_quant::blocks::{BlockMxfp4, BlockNvfp4};

const OFFSET: i32 = 12;

const CODES: [i8; 16] = {
    let (mut codes, mut i) = (FP4_VALUES, 0);
    while i < 16 {
        codes[i] += OFFSET as i8;
        i += 1;
    }
    codes
};

/// The value of each scale byte: MXFP4's, then NVFP4's.
pub static FP4_SCALES: [[f32; 256]; 2] = {
    let (mut scales, mut byte) = ([[0.0; 256]; 2], 0);
    while byte < 256 {
        scales[0][byte] = BlockMxfp4::scale(byte as u8);
        scales[1][byte] = BlockNvfp4::scale(byte as u8);
        byte += 1;
    }
    scales
};

/// Looks up the scale byte at `offset(group)`, if the superblock has it.
#[inline(always)]
fn gather_scales<B: Bytes>(b: B, table: &[f32; 256], superblock: &[u8], offset: impl Fn(usize) -> usize) -> B::Eight {
    let scale = |group| superblock.get(offset(group)).map_or(0.0, |&byte| table[usize::from(byte)]);
    b.load_eight(&[scale(0), scale(1), scale(2), scale(3), scale(4), scale(5), scale(6), scale(7)])
}

/// An exponent, nibbles.
pub struct MXFP4;

impl Format for MXFP4 {
    const TYPE: Type = Type::MXFP4;
    type Coding = Narrow<32, OFFSET, false>;
    const LAYOUT: Layout = Layout::Nibbles { start: 1, stride: 17, table: Some(CODES) };

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        gather_scales(b, &FP4_SCALES[0], superblock, |group| 17 * group)
    }
}

/// Four scales, then eight bytes of nibbles for each.
pub struct NVFP4;

impl Format for NVFP4 {
    const TYPE: Type = Type::NVFP4;
    type Coding = Narrow<16, OFFSET, false>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        b.lookup(&CODES, b.swap_middle_quarters(b.nibbles(&superblock[part / 2 * 36 + 4 + part % 2 * 16..])))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        gather_scales(b, &FP4_SCALES[1], superblock, |group| (2 * octet + group / 4) * 36 + group % 4)
    }
}
