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
    const LAYOUT: Layout = Layout::Nibbles { start: 2, stride: 18, table: None };

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.gather_f16(superblock, 0, 18)
    }
}

/// Scale, minimum, nibbles.
pub struct Q4_1;

impl Format for Q4_1 {
    const TYPE: Type = Type::Q4_1;
    type Coding = Narrow<32, 0, true>;
    const LAYOUT: Layout = Layout::Nibbles { start: 4, stride: 20, table: None };

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.gather_f16(superblock, 0, 20)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.gather_f16(superblock, 2, 20)
    }
}

/// Scale, five-bit codes.
pub struct Q5_0;

impl Format for Q5_0 {
    const TYPE: Type = Type::Q5_0;
    type Coding = Narrow<32, 16, false>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        five_bits(b, &superblock[22 * part + 2..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.gather_f16(superblock, 0, 22)
    }
}

/// Scale, minimum, five-bit codes. Centring the codes keeps their sums narrow.
pub struct Q5_1;

impl Format for Q5_1 {
    const TYPE: Type = Type::Q5_1;
    type Coding = Narrow<32, 16, true>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        five_bits(b, &superblock[24 * part + 4..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.gather_f16(superblock, 0, 24)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        b.gather_f16(superblock, 2, 24) + Self::scales(b, superblock, octet) * b.splat(16.0)
    }
}

/// Scale, signed bytes.
pub struct Q8_0;

impl Format for Q8_0 {
    const TYPE: Type = Type::Q8_0;
    type Coding = Signed<32>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        b.load(&superblock[34 * part + 2..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.gather_f16(superblock, 0, 34)
    }
}

/// Scale, nibbles that index a codebook.
pub struct IQ4_NL;

impl Format for IQ4_NL {
    const TYPE: Type = Type::IQ4_NL;
    type Coding = Signed<32>;
    const LAYOUT: Layout = Layout::Nibbles { start: 2, stride: 18, table: Some(IQ4_VALUES) };

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.gather_f16(superblock, 0, 18)
    }
}
