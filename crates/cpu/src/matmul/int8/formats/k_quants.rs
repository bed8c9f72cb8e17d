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

const fn one_bit_plane(start: usize, to: usize) -> Option<Plane> {
    plane!(part, half => start + half * 16, part; 1, to)
}

pub const fn two_bit_plane(start: usize, to: usize) -> Option<Plane> {
    plane!(part, half => start + part / 4 * 32 + half * 16, part % 4 * 2; 2, to)
}

const fn four_bit_plane(start: usize) -> Option<Plane> {
    plane!(part, half => start + part / 2 * 32 + half * 16, part % 2 * 4; 4, 0)
}

/// The scales (`which` is 0) or biases (1) of Q4_K and Q5_K.
///
/// Four lie whole in a word of their own. The other four have a nibble in the last word, and their top bits above those.
#[inline(always)]
fn six_bit_factors<B: Bytes>(b: B, span: &[u8], which: usize) -> B::Eight {
    let (own, shared) = (read::<u64>(span, 4), u64::from(read::<u32>(span, 12)));
    let later = (shared | shared >> 4 << 32) & LOW_NIBBLES | own >> 2 & 0x3030_3030_3030_3030;
    b.scale_halves([own & 0x3F3F_3F3F_3F3F_3F3F, later], span)[which]
}

/// 16 pairs of four-bit scale and minimum, two-bit codes, and the `f16` of each.
pub struct Q2K;

impl Format for Q2K {
    const TYPE: Type = Type::Q2_K;
    type Coding = Narrow<16, 0, true>;
    const PLANES: [Option<Plane>; 2] = [two_bit_plane(16, 0), None];
    const MULTIPLES: Option<Multiples> = Some(Multiples { nibbles: 0, units: 80 });

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        two_bits(b, &span[16..], part, 0)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        b.field_of_words(each(|i| span[8 * run + i].into()), 0, 4) * b.splat_f16(&span[80..])
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        b.field_of_words(each(|i| span[8 * run + i].into()), 4, 4) * (b.splat_f16(&span[82..]) * b.splat(-1.0))
    }
}

/// Third bits, two-bit codes, 16 six-bit scales, and their `f16`.
pub struct Q3K;

impl Format for Q3K {
    const TYPE: Type = Type::Q3_K;
    type Coding = Narrow<16, 4, false>;
    const PLANES: [Option<Plane>; 2] = [two_bit_plane(32, 0), one_bit_plane(0, 2)];

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.or(two_bits(b, &span[32..], part, 0), b.field(b.load(span), part, 1, 2))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        let low = read::<u64>(span, 96) >> (4 * run) & LOW_NIBBLES;
        let tops = u64::from(read::<u32>(span, 104) >> (4 * run));
        let high = (tops | tops >> 2 << 32) & 0x0303_0303_0303_0303;
        (b.widen_u8(low | high << 4) + b.splat(-32.0)) * b.splat_f16(&span[108..])
    }
}

/// Two `f16`, eight six-bit scales and minimums, nibbles.
pub struct Q4K;

impl Format for Q4K {
    const TYPE: Type = Type::Q4_K;
    type Coding = Narrow<32, 0, true>;
    const PLANES: [Option<Plane>; 2] = [four_bit_plane(16), None];

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        four_bits(b, &span[16..], part)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        six_bit_factors(b, span, 0)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        six_bit_factors(b, span, 1)
    }
}

/// As Q4_K, with fifth bits before the nibbles. Centring the codes keeps their sums narrow.
pub struct Q5K;

impl Format for Q5K {
    const TYPE: Type = Type::Q5_K;
    type Coding = Narrow<32, 16, true>;
    const PLANES: [Option<Plane>; 2] = [four_bit_plane(48), one_bit_plane(16, 4)];

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.or(four_bits(b, &span[48..], part), b.field(b.load(&span[16..]), part, 1, 4))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        six_bit_factors(b, span, 0)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        six_bit_factors(b, span, 0) * b.splat(16.0) + six_bit_factors(b, span, 1)
    }
}

/// Nibbles, top two bits, 16 signed scales, and their `f16`.
pub struct Q6K;

impl Format for Q6K {
    const TYPE: Type = Type::Q6_K;
    type Coding = Narrow<16, 32, false>;
    const PLANES: [Option<Plane>; 2] = [
        plane!(part, half => part / 4 * 64 + part % 2 * 32 + half * 16, part % 4 / 2 * 4; 4, 0),
        two_bit_plane(128, 4),
    ];

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        let nibbles = b.load(&span[part / 4 * 64 + part % 2 * 32..]);
        match part % 4 {
            0..2 => b.above_nibble(nibbles, b.load(&span[128 + part / 4 * 32..]), part % 4 * 2, 2),
            _ => b.or(b.field(nibbles, 4, 4, 0), two_bits(b, &span[128..], part, 4)),
        }
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        b.widen_i8(read(span, 192 + 8 * run)) * b.splat_f16(&span[208..])
    }
}

/// An `f16`, the top and then the low bits of eight six-bit scales, and nibbles that index a codebook.
pub struct Iq4Xs;

impl Format for Iq4Xs {
    const TYPE: Type = Type::IQ4_XS;
    type Coding = Signed<32>;
    const PLANES: [Option<Plane>; 2] = [nibble_plane(8, 16), None];
    const TABLE: Option<[i8; 16]> = Some(IQ4_VALUES);
    const NIBBLES: Option<[usize; 2]> = Some([8, 16]);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes {
        b.lookup(&IQ4_VALUES, b.nibbles(&span[8 + 16 * part..]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        let (high, low) = (b.widen_fields(read::<u16>(span, 2).into(), 2), b.widen_fields(read(span, 4), 4));
        (high * b.splat(16.0) + low + b.splat(-32.0)) * b.splat_f16(span)
    }
}
