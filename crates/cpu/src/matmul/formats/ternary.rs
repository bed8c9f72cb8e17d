//! The formats whose weights take two, three or four values.

use super::*;

/// Each group's scale, for blocks of 18 bytes that start with it and have `groups` groups.
#[inline(always)]
fn shared_scales<B: Bytes>(b: B, superblock: &[u8], groups: usize) -> B::Eight {
    let scales = b.to_array(b.gather_f16(superblock, 0, 18));
    b.load_eight(&std::array::from_fn(|group| scales[group / groups]))
}

/// Scale, 128 signs.
pub struct Q1_0;

impl Format for Q1_0 {
    const TYPE: Type = Type::Q1_0;
    type Coding = Narrow<32, 1, false>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        b.spread_bits(&superblock[part / 4 * 18 + 2 + part % 4 * 4..], 2)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        shared_scales(b, superblock, 4)
    }
}

/// Scale, 64 two-bit codes in their own order.
pub struct Q2_0;

impl Format for Q2_0 {
    const TYPE: Type = Type::Q2_0;
    type Coding = Narrow<32, 1, false>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        let repeated = b.pick(&superblock[part / 2 * 18 + 2..], bytes(b, |i| part % 2 * 8 + i / 4));
        b.own_pairs(repeated)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        shared_scales(b, superblock, 2)
    }
}

/// Bytes that are fractions with five digits in base three, then their scale. Tripling a byte drops its first digit.
pub struct TQ1_0;

impl Format for TQ1_0 {
    const TYPE: Type = Type::TQ1_0;
    type Coding = Narrow<32, 1, false>;

    /// The codes are `2 - digit`, which the scale's sign undoes.
    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        const POWERS: [usize; 5] = [1, 3, 9, 27, 81];
        const NONE: usize = 0x80;
        let pick = |start: usize, indices| b.pick(&superblock[start..], indices);
        // Adding 128 lets signed comparisons order the bytes. Tripling leaves it as it is.
        let signed = |bytes| b.xor(bytes, b.load(&[0x80; PART]));
        let fractions = match part {
            0..5 => b.times_power_of_three(signed(b.load(superblock)), part),
            5..7 => {
                let first = b.multiply(signed(pick(32, bytes(b, |i| i % 16))), bytes(b, |i| POWERS[i / 16]));
                b.times_power_of_three(first, 2 * (part - 5))
            }
            _ => {
                let middle = pick(32, bytes(b, |i| if i < 16 { i } else { NONE }));
                let last = pick(36, bytes(b, |i| if i < 16 { NONE } else { 12 + i % 4 }));
                b.multiply(signed(b.or(middle, last)), bytes(b, |i| POWERS[if i < 16 { 4 } else { i / 4 - 4 }]))
            }
        };
        let above = |third: u8| b.greater(fractions, b.load(&[third ^ 0x80; PART]));
        b.add(b.add(above(85), above(170)), b.load(&[2; PART]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.splat_f16(&superblock[52..]) * b.splat(-1.0)
    }
}

/// Two-bit codes in planes, then their scale.
pub struct TQ2_0;

impl Format for TQ2_0 {
    const TYPE: Type = Type::TQ2_0;
    type Coding = Narrow<32, 1, false>;
    const LAYOUT: Layout = Layout::Planes(k_quants::two_bit_plane(0, 0), None);

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        k_quants::two_bits(b, superblock, part, 0)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        b.splat_f16(&superblock[64..])
    }
}
