//! The formats with 256 weights in a block, whose groups have small integer scales under one `f16`.

use super::*;
use rggml_quant::IQ4_VALUES;

const LOW_NIBBLES: u64 = 0x0F0F_0F0F_0F0F_0F0F;

/// One of the four two-bit planes that each 32 bytes hold, moved to bit `to`.
#[inline(always)]
pub fn two_bits<B: Bytes>(b: B, bytes: &[u8], part: usize, to: usize) -> B::Codes {
    b.field(b.load(&bytes[part / 4 * 32..]), part % 4 * 2, 2, to)
}

/// One of the two nibble planes that each 32 bytes hold.
#[inline(always)]
fn four_bits<B: Bytes>(b: B, bytes: &[u8], part: usize) -> B::Codes {
    b.field(b.load(&bytes[part / 2 * 32..]), part % 2 * 4, 4, 0)
}

const fn one_bit_plane(start: usize, to: usize) -> Plane {
    plane!(part, half => start + half * 16, part; 1, to)
}

pub const fn two_bit_plane(start: usize, to: usize) -> Plane {
    plane!(part, half => start + part / 4 * 32 + half * 16, part % 4 * 2; 2, to)
}

const fn four_bit_plane(start: usize) -> Plane {
    plane!(part, half => start + part / 2 * 32 + half * 16, part % 2 * 4; 4, 0)
}

/// The first four scales and minimums of Q4_K or Q5_K, a byte each, and the last four.
///
/// Four lie whole in a word of their own. The other four have a nibble in the last word, and their top bits above those.
#[inline(always)]
fn six_bit_bytes(superblock: &[u8]) -> [u64; 2] {
    let (own, shared) = (read::<u64>(superblock, 4), u64::from(read::<u32>(superblock, 12)));
    [own & 0x3F3F_3F3F_3F3F_3F3F, (shared | shared >> 4 << 32) & LOW_NIBBLES | own >> 2 & 0x3030_3030_3030_3030]
}

/// The eight scales, and the eight minimums.
#[inline(always)]
pub fn six_bit_scales_and_minimums(superblock: &[u8]) -> [u64; 2] {
    let [first, last] = six_bit_bytes(superblock);
    [first & 0xFFFF_FFFF | last << 32, first >> 32 | last >> 32 << 32]
}

/// Their scales (`which` is 0) or biases (1).
#[inline(always)]
fn six_bit_factors<B: Bytes>(b: B, superblock: &[u8], which: usize) -> B::Eight {
    b.scale_halves(six_bit_bytes(superblock), superblock)[which]
}

/// 16 pairs of four-bit scale and minimum, two-bit codes, and the `f16` of each.
pub struct Q2_K;

impl Format for Q2_K {
    const TYPE: Type = Type::Q2_K;
    type Coding = Narrow<16, 0, true>;
    const LAYOUT: Layout = Layout::Planes(two_bit_plane(16, 0), None);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        two_bits(b, &superblock[16..], part, 0)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        b.field_of_words(each(|i| superblock[8 * octet + i].into()), 0, 4) * b.splat_f16(&superblock[80..])
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        b.widen_u8(read::<u64>(superblock, 8 * octet) >> 4 & LOW_NIBBLES)
            * (b.splat_f16(&superblock[82..]) * b.splat(-1.0))
    }
}

/// Third bits, two-bit codes, 16 six-bit scales, and their `f16`.
pub struct Q3_K;

impl Format for Q3_K {
    const TYPE: Type = Type::Q3_K;
    type Coding = Narrow<16, 4, false>;
    const LAYOUT: Layout = Layout::Planes(two_bit_plane(32, 0), Some(one_bit_plane(0, 2)));

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        b.or(two_bits(b, &superblock[32..], part, 0), b.field(b.load(superblock), part, 1, 2))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        let low = read::<u64>(superblock, 96) >> (4 * octet) & LOW_NIBBLES;
        let tops = u64::from(read::<u32>(superblock, 104) >> (4 * octet));
        let high = (tops | tops >> 2 << 32) & 0x0303_0303_0303_0303;
        (b.widen_u8(low | high << 4) + b.splat(-32.0)) * b.splat_f16(&superblock[108..])
    }
}

/// Two `f16`, eight six-bit scales and minimums, nibbles.
pub struct Q4_K;

impl Format for Q4_K {
    const TYPE: Type = Type::Q4_K;
    type Coding = Narrow<32, 0, true>;
    const LAYOUT: Layout = Layout::Planes(four_bit_plane(16), None);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        four_bits(b, &superblock[16..], part)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        six_bit_factors(b, superblock, 0)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        six_bit_factors(b, superblock, 1)
    }
}

/// As Q4_K, with fifth bits before the nibbles. Centring the codes keeps their sums narrow.
pub struct Q5_K;

impl Format for Q5_K {
    const TYPE: Type = Type::Q5_K;
    type Coding = Narrow<32, 16, true>;
    const LAYOUT: Layout = Layout::Planes(four_bit_plane(48), Some(one_bit_plane(16, 4)));

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        b.or(four_bits(b, &superblock[48..], part), b.field(b.load(&superblock[16..]), part, 1, 4))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        six_bit_factors(b, superblock, 0)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        six_bit_factors(b, superblock, 0) * b.splat(16.0) + six_bit_factors(b, superblock, 1)
    }
}

/// Nibbles, top two bits, 16 signed scales, and their `f16`.
pub struct Q6_K;

impl Format for Q6_K {
    const TYPE: Type = Type::Q6_K;
    type Coding = Narrow<16, 32, false>;
    const LAYOUT: Layout = Layout::Planes(
        plane!(part, half => part / 4 * 64 + part % 2 * 32 + half * 16, part % 4 / 2 * 4; 4, 0),
        Some(two_bit_plane(128, 4)),
    );

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        let nibbles = b.load(&superblock[part / 4 * 64 + part % 2 * 32..]);
        match part % 4 {
            0..2 => b.above_nibble(nibbles, b.load(&superblock[128 + part / 4 * 32..]), part % 4 * 2, 2),
            _ => b.or(b.field(nibbles, 4, 4, 0), two_bits(b, &superblock[128..], part, 4)),
        }
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        b.widen_i8(read(superblock, 192 + 8 * octet)) * b.splat_f16(&superblock[208..])
    }
}

/// An `f16`, the top and then the low bits of eight six-bit scales, and nibbles that index a codebook.
pub struct IQ4_XS;

impl Format for IQ4_XS {
    const TYPE: Type = Type::IQ4_XS;
    type Coding = Signed<32>;
    const LAYOUT: Layout = Layout::Nibbles { start: 8, stride: 16, table: Some(IQ4_VALUES) };

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        let (high, low) =
            (b.widen_fields(read::<u16>(superblock, 2).into(), 2), b.widen_fields(read(superblock, 4), 4));
        (high * b.splat(16.0) + low + b.splat(-32.0)) * b.splat_f16(superblock)
    }
}
