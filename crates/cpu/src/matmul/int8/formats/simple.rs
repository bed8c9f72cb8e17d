//! The formats with 32 weights and one `f16` scale in a block.

use super::*;
use rggml_quant::IQ4_VALUES;

/// Four bytes of fifth bits, then the nibbles.
#[inline(always)]
fn five_bits<B: Bytes>(b: B, bytes: &[u8]) -> B::Codes {
    b.or(b.nibbles(&bytes[4..]), b.spread_bits(bytes, 16))
}

/// Scale, nibbles.
pub struct Q4_0;

impl Format for Q4_0 {
    const TYPE: Type = Type::Q4_0;
    type Coding = Narrow<32, 8, false>;
    const PLANES: [Option<Plane>; 2] = [nibble_plane(2, 18), None];
    const NIBBLES: Option<[usize; 2]> = Some([2, 18]);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.nibbles(&span[18 * part + 2..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        b.gather_f16(span, 0, 18)
    }
}

/// Scale, minimum, nibbles.
pub struct Q4_1;

impl Format for Q4_1 {
    const TYPE: Type = Type::Q4_1;
    type Coding = Narrow<32, 0, true>;
    const NIBBLES: Option<[usize; 2]> = Some([4, 20]);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.nibbles(&span[20 * part + 4..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        b.gather_f16(span, 0, 20)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        b.gather_f16(span, 2, 20)
    }
}

/// Scale, five-bit codes.
pub struct Q5_0;

impl Format for Q5_0 {
    const TYPE: Type = Type::Q5_0;
    type Coding = Narrow<32, 16, false>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        five_bits(b, &span[22 * part + 2..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        b.gather_f16(span, 0, 22)
    }
}

/// Scale, minimum, five-bit codes. Centring the codes keeps their sums narrow.
pub struct Q5_1;

impl Format for Q5_1 {
    const TYPE: Type = Type::Q5_1;
    type Coding = Narrow<32, 16, true>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        five_bits(b, &span[24 * part + 4..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        b.gather_f16(span, 0, 24)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        b.gather_f16(span, 2, 24) + Self::scales(b, span, run) * b.splat(16.0)
    }
}

/// Scale, signed bytes.
pub struct Q8_0;

impl Format for Q8_0 {
    const TYPE: Type = Type::Q8_0;
    type Coding = Signed<32>;
    const IS_BYTE_BLOCKS: bool = true;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.load(&span[34 * part + 2..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        b.gather_f16(span, 0, 34)
    }
}

/// Scale, nibbles that index a codebook.
pub struct Iq4Nl;

impl Format for Iq4Nl {
    const TYPE: Type = Type::IQ4_NL;
    type Coding = Signed<32>;
    const PLANES: [Option<Plane>; 2] = [nibble_plane(2, 18), None];
    const TABLE: Option<[i8; 16]> = Some(IQ4_VALUES);
    const NIBBLES: Option<[usize; 2]> = Some([2, 18]);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.lookup(&IQ4_VALUES, b.nibbles(&span[18 * part + 2..]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        b.gather_f16(span, 0, 18)
    }
}
