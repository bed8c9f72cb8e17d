//! The IQ1, IQ2 and IQ3 formats: 256 values, in runs of eight or four that are points of a [codebook].
//!
//! They differ in their constants and in where they put each field.

use super::k::encode_by_search;
use super::{Block, layouts};
use crate::Type;
use crate::bits::{pack, unpack};
use crate::codebook::{self, with_parity};
use crate::numbers::map;
use crate::search::Target;
use crate::search::codebook::{Fields, Flags, Format, SHIFT};
use bytemuck::cast;
use half::f16;
use std::array::from_fn;

layouts! {
    /// Each of `qh` has four indices' high three bits, a three-bit scale, and the shift's sign.
    pub struct BlockIq1S { pub d: f16, pub qs: [u8; 32], pub qh: [u16; 8] }

    /// Each nibble of `qh` has an index's high three bits and its shift's sign. Each of `scales` has four three-bit
    /// scales and a nibble of `d`.
    pub struct BlockIq1M { pub qs: [u8; 32], pub qh: [u8; 16], pub scales: [u16; 4] }

    /// Each group is four indices, then a word with four times seven signs and a four-bit scale.
    pub struct BlockIq2Xxs { pub d: f16, pub groups: [[u32; 2]; 8] }

    /// Each of `qs` has a nine-bit index and seven signs.
    pub struct BlockIq2Xs { pub d: f16, pub qs: [u16; 32], pub scales: [u8; 8] }

    /// Indices have ten bits.
    pub struct BlockIq2S { pub d: f16, pub qs: [u8; 32], pub signs: [u8; 32], pub qh: [u8; 8], pub scales: [u8; 8] }

    /// Each of `signs_and_scale` has four times seven signs and a four-bit scale.
    pub struct BlockIq3Xxs { pub d: f16, pub qs: [u8; 64], pub signs_and_scale: [u32; 8] }

    /// Indices have nine bits.
    pub struct BlockIq3S { pub d: f16, pub qs: [u8; 64], pub qh: [u8; 8], pub signs: [u8; 32], pub scales: [u8; 4] }
}

impl<const DIM: usize, const N: usize> Format<DIM, N> {
    #[inline(always)]
    fn decode(&self, fields: &Fields, values: &mut [f32]) {
        let step = fields.d.to_f32() * self.unit;
        for (run, values) in values.as_chunks_mut::<8>().0[..32].iter_mut().enumerate() {
            let scale = step * f32::from(2 * fields.scales[run * 8 / self.group_len] + 1);
            let point = |i: usize| &self.codebook.points[usize::from(fields.indices[run * 8 / DIM + i]) % N];
            let levels: [f32; 8] = from_fn(|i| f32::from(point(i / DIM)[i % DIM]));
            let flags = usize::from(fields.flags[run]);
            *values = if self.shifts() {
                map(&levels, |level| scale * (level + [SHIFT, -SHIFT][flags & 1]))
            } else {
                let signs: [f32; 8] = cast([SIGNS[flags & 15], SIGNS[flags >> 4]]);
                from_fn(|i| scale * levels[i] * signs[i])
            };
        }
    }
}

/// The factors that four sign bits stand for.
const SIGNS: [[f32; 4]; 16] = {
    let (mut signs, mut i) = ([[1.0; 4]; 16], 0);
    while i < 64 {
        if (i / 4) >> (i % 4) & 1 == 1 {
            signs[i / 4][i % 4] = -1.0;
        }
        i += 1;
    }
    signs
};

/// Implements [`Block`] for structs with `fields` and `from_fields`.
macro_rules! formats {
    ($($name:ident, $ty:ident: $book:ident<$dim:literal, $len:literal>, $flags:ident, $group_len:literal, $unit:literal,
        $top_scale:literal, $typical_level:literal;)*) => {$(
        const $ty: Format<$dim, $len> = Format {
            codebook: &codebook::$book,
            flags: Flags::$flags,
            group_len: $group_len,
            unit: $unit,
            top_scale: $top_scale,
            typical_level: $typical_level,
        };

        impl Block for $name {
            const TYPE: Type = Type::$ty;
            encode_by_search!(|target| Self::from_fields(&$ty.search(target)));

            #[inline(always)]
            fn decode(&self, values: &mut [f32]) {
                $ty.decode(&self.fields(), values);
            }

            fn is_finite(&self) -> bool {
                self.fields().d.is_finite()
            }
        }
    )*};
}

formats! {
    //                    codebook          flags       group  unit   top  typical
    BlockIq1S,   IQ1_S:   IQ1<8, 2048>,     GroupShift, 32,    1.0,   7,   0.85;
    BlockIq1M,   IQ1_M:   IQ1<8, 2048>,     Shift,      16,    1.0,   7,   0.85;
    BlockIq2Xxs, IQ2_XXS: IQ2_XXS<8, 256>,  EvenSigns,  32,    0.125, 15,  25.0;
    BlockIq2Xs,  IQ2_XS:  IQ2_XS<8, 512>,   EvenSigns,  16,    0.125, 15,  25.0;
    BlockIq2S,   IQ2_S:   IQ2_S<8, 1024>,   Signs,      16,    0.125, 15,  25.0;
    BlockIq3Xxs, IQ3_XXS: IQ3_XXS<4, 256>,  EvenSigns,  32,    0.25,  15,  30.0;
    BlockIq3S,   IQ3_S:   IQ3_S<4, 512>,    Signs,      32,    1.0,   15,  7.0;
}

/// An array that starts with `len` values of `value` and ends in zeros.
#[inline(always)]
fn padded<T: Default, const N: usize>(len: usize, value: impl Fn(usize) -> T) -> [T; N] {
    from_fn(|i| if i < len { value(i) } else { T::default() })
}

/// Joins four fields of `width` bits, the first lowest.
fn join_four(width: usize, field: impl Fn(usize) -> u32) -> u32 {
    (0..4).fold(0, |word, i| word | (field(i) & ((1 << width) - 1)) << (width * i))
}

impl Fields {
    fn low_bytes<const N: usize>(&self) -> [u8; N] {
        map(&self.indices, |index| index as u8)
    }

    fn high_bytes(&self) -> [u8; 64] {
        map(&self.indices, |index| (index >> 8) as u8)
    }

    fn signs_and_scale(&self, group: usize) -> u32 {
        join_four(7, |i| self.flags[4 * group + i].into()) | u32::from(self.scales[group]) << 28
    }

    #[inline(always)]
    fn from_signs_and_scale(d: f16, indices: [u16; 64], words: [u32; 8]) -> Self {
        let flags = from_fn(|run| with_parity((words[run / 4] >> (7 * (run % 4))) as u8));
        Self { d, scales: padded(8, |group| (words[group] >> 28) as u8), indices, flags }
    }
}

impl BlockIq1S {
    #[inline(always)]
    fn fields(&self) -> Fields {
        let qh = self.qh;
        Fields {
            d: self.d,
            scales: padded(8, |group| (qh[group] >> 12 & 7) as u8),
            indices: padded(32, |run| u16::from(self.qs[run]) | (qh[run / 4] >> (3 * (run % 4)) & 7) << 8),
            flags: from_fn(|run| (qh[run / 4] >> 15) as u8),
        }
    }

    fn from_fields(fields: &Fields) -> Self {
        let high = fields.high_bytes();
        let qh = from_fn(|group| {
            let top = fields.scales[group] | fields.flags[4 * group] << 3;
            join_four(3, |i| high[4 * group + i].into()) as u16 | u16::from(top) << 12
        });
        Self { d: fields.d, qs: fields.low_bytes(), qh }
    }
}

impl BlockIq1M {
    /// The block's scale.
    #[inline(always)]
    pub fn d(&self) -> f16 {
        let words = self.scales;
        f16::from_bits(join_four(4, |i| (words[i] >> 12).into()) as u16)
    }

    #[inline(always)]
    fn fields(&self) -> Fields {
        let (words, nibbles) = (self.scales, unpack::<4, 1, 32>(&self.qh));
        Fields {
            d: self.d(),
            scales: from_fn(|group| (words[group / 4] >> (3 * (group % 4)) & 7) as u8),
            indices: padded(32, |run| u16::from_le_bytes([self.qs[run], nibbles[run] & 7])),
            flags: map(&nibbles, |nibble| nibble >> 3),
        }
    }

    fn from_fields(fields: &Fields) -> Self {
        let high = fields.high_bytes();
        let nibbles: [u8; 32] = from_fn(|run| high[run] | fields.flags[run] << 3);
        let scales = from_fn(|word| {
            join_four(3, |i| fields.scales[4 * word + i].into()) as u16 | (fields.d.to_bits() >> (4 * word)) << 12
        });
        Self { qs: fields.low_bytes(), qh: pack::<4, 1, _>(&nibbles, 0), scales }
    }
}

impl BlockIq2Xxs {
    #[inline(always)]
    fn fields(&self) -> Fields {
        let groups = self.groups;
        let indices = padded(32, |run| groups[run / 4][0].to_le_bytes()[run % 4].into());
        Fields::from_signs_and_scale(self.d, indices, map(&groups, |[_, word]| word))
    }

    fn from_fields(fields: &Fields) -> Self {
        let indices: [u32; 8] = cast(fields.low_bytes::<32>());
        Self { d: fields.d, groups: from_fn(|group| [indices[group], fields.signs_and_scale(group)]) }
    }
}

impl BlockIq2Xs {
    #[inline(always)]
    fn fields(&self) -> Fields {
        let qs = self.qs;
        Fields {
            d: self.d,
            scales: unpack::<4, 1, _>(&self.scales),
            indices: padded(32, |run| qs[run] & 511),
            flags: map(&qs, |word| with_parity((word >> 9) as u8)),
        }
    }

    fn from_fields(fields: &Fields) -> Self {
        let qs = from_fn(|run| fields.indices[run] | u16::from(fields.flags[run]) << 9);
        Self { d: fields.d, qs, scales: pack::<4, 1, _>(&fields.scales, 0) }
    }
}

impl BlockIq2S {
    #[inline(always)]
    fn fields(&self) -> Fields {
        let high = unpack::<2, 1, 32>(&self.qh);
        let indices = padded(32, |run| u16::from_le_bytes([self.qs[run], high[run]]));
        Fields { d: self.d, scales: unpack::<4, 1, _>(&self.scales), indices, flags: self.signs }
    }

    fn from_fields(fields: &Fields) -> Self {
        let (qh, scales) = (pack::<2, 1, _>(&fields.high_bytes(), 0), pack::<4, 1, _>(&fields.scales, 0));
        Self { d: fields.d, qs: fields.low_bytes(), signs: fields.flags, qh, scales }
    }
}

impl BlockIq3Xxs {
    #[inline(always)]
    fn fields(&self) -> Fields {
        Fields::from_signs_and_scale(self.d, map(&self.qs, u16::from), self.signs_and_scale)
    }

    fn from_fields(fields: &Fields) -> Self {
        Self { d: fields.d, qs: fields.low_bytes(), signs_and_scale: from_fn(|group| fields.signs_and_scale(group)) }
    }
}

impl BlockIq3S {
    #[inline(always)]
    fn fields(&self) -> Fields {
        let high = unpack::<1, 1, 64>(&self.qh);
        let indices = from_fn(|i| u16::from_le_bytes([self.qs[i], high[i]]));
        Fields { d: self.d, scales: unpack::<4, 1, _>(&self.scales), indices, flags: self.signs }
    }

    fn from_fields(fields: &Fields) -> Self {
        let (qh, scales) = (pack::<1, 1, _>(&fields.high_bytes(), 0), pack::<4, 1, _>(&fields.scales, 0));
        Self { d: fields.d, qs: fields.low_bytes(), qh, signs: fields.flags, scales }
    }
}
