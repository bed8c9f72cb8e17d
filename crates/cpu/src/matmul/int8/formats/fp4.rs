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
static SCALES: [[f32; 256]; 2] = {
    let (mut scales, mut byte) = ([[0.0; 256]; 2], 0);
    while byte < 256 {
        scales[0][byte] = BlockMxfp4::scale(byte as u8);
        scales[1][byte] = BlockNvfp4::scale(byte as u8);
        byte += 1;
    }
    scales
};

/// Looks up the scale byte at `offset(group)`, if the span has it.
#[inline(always)]
fn gather_scales<B: Bytes>(b: B, table: &[f32; 256], span: &[u8], offset: impl Fn(usize) -> usize) -> B::Eight {
    let scale = |group| span.get(offset(group)).map_or(0.0, |&byte| table[usize::from(byte)]);
    b.load_eight(&[scale(0), scale(1), scale(2), scale(3), scale(4), scale(5), scale(6), scale(7)])
}

/// An exponent, nibbles.
pub struct Mxfp4;

impl Format for Mxfp4 {
    const TYPE: Type = Type::MXFP4;
    type Coding = Narrow<32, OFFSET, false>;
    const NIBBLES: Option<[usize; 2]> = Some([1, 17]);
    const TABLE: Option<[i8; 16]> = Some(CODES);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.lookup(&CODES, b.nibbles(&span[17 * part + 1..]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        gather_scales(b, &SCALES[0], span, |group| 17 * group)
    }
}

/// Four scales, then eight bytes of nibbles for each.
pub struct Nvfp4;

impl Format for Nvfp4 {
    const TYPE: Type = Type::NVFP4;
    type Coding = Narrow<16, OFFSET, false>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.lookup(&CODES, b.swap_middle_quarters(b.nibbles(&span[part / 2 * 36 + 4 + part % 2 * 16..])))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        gather_scales(b, &SCALES[1], span, |group| (2 * run + group / 4) * 36 + group % 4)
    }
}
