//! The K formats: 256 values in groups of 16 or 32, each group with a small integer multiple of the block's scale.

use super::{Block, expand_centred, expand_offset, layouts};
use crate::Type;
use crate::bits::{join, pack, unpack};
use crate::conventional::{self, Sweep};
use crate::search::{Integers, Target, centred, offset};
use half::f16;
use std::array::from_fn;

layouts! {
    /// Groups of 16 values of `d * scale * code - dmin * min`. Each of `scales` is `min << 4 | scale`.
    pub struct BlockQ2K { pub scales: [u8; 16], pub qs: [u8; 64], pub d: f16, pub dmin: f16 }

    /// Groups of 16 values of `d * (scale - 32) * (code - 4)`.
    pub struct BlockQ3K { pub hmask: [u8; 32], pub qs: [u8; 64], pub scales: [u8; 12], pub d: f16 }

    /// Groups of 32 values of `d * scale * code - dmin * min`. See [`scales_and_mins`].
    pub struct BlockQ4K { pub d: f16, pub dmin: f16, pub scales: [u8; 12], pub qs: [u8; 128] }

    /// [`BlockQ4K`] with a fifth bit.
    pub struct BlockQ5K { pub d: f16, pub dmin: f16, pub scales: [u8; 12], pub qh: [u8; 32], pub qs: [u8; 128] }

    /// Groups of 16 values of `d * scale * (code - 32)`.
    pub struct BlockQ6K { pub ql: [u8; 128], pub qh: [u8; 64], pub scales: [i8; 16], pub d: f16 }
}

/// The six-bit scales and mins of a Q4_K or Q5_K block.
///
/// The first four of each have a byte apiece, whose spare bits are the high bits of the last four.
#[inline(always)]
pub fn scales_and_mins(packed: &[u8; 12]) -> ([u8; 8], [u8; 8]) {
    let [scales, mins, nibbles]: [u32; 3] = bytemuck::cast(*packed);
    let widen = |first: u32, nibbles: u32| [first & 0x3f3f_3f3f, (first >> 2 & 0x3030_3030) | (nibbles & 0x0f0f_0f0f)];
    (bytemuck::cast(widen(scales, nibbles)), bytemuck::cast(widen(mins, nibbles >> 4)))
}

fn pack_scales_and_mins(scales: [u8; 8], mins: [u8; 8]) -> [u8; 12] {
    let first = |six_bits: [u8; 8]| from_fn(|i| six_bits[i] | (six_bits[i + 4] >> 4) << 6);
    let nibbles: [u8; 4] = from_fn(|i| (scales[i + 4] & 15) | mins[i + 4] << 4);
    bytemuck::cast([first(scales), first(mins), nibbles])
}

#[inline(always)]
fn expand_with_mins<const GROUP: usize, const GROUPS: usize>(
    codes: &[u8; 256],
    (d, dmin): (f16, f16),
    (scales, mins): ([u8; GROUPS], [u8; GROUPS]),
    values: &mut [f32],
) {
    let (d, dmin) = (d.to_f32(), dmin.to_f32());
    expand_offset::<GROUP>(codes, values, |group| (d * f32::from(scales[group]), -(dmin * f32::from(mins[group]))));
}

/// Implements both encoders with a function of a [`Target`].
macro_rules! encode_by_search {
    ($search:expr) => {
        fn encode(values: &[f32]) -> Self {
            $search(&Target::new(values, None))
        }

        fn encode_weighted(values: &[f32], importance: &[f32]) -> Self {
            $search(&Target::new(values, Some(importance)))
        }
    };
}
pub(super) use encode_by_search;

impl BlockQ2K {
    fn from_parts(offset::Grouped { d, dmin, scales, mins, codes }: offset::Grouped<16>) -> Self {
        Self { scales: join(scales, mins, 4), qs: pack::<2, 32, _>(&codes, 0), d, dmin }
    }
}

impl Block for BlockQ2K {
    const TYPE: Type = Type::Q2_K;
    encode_by_search!(|target| Self::from_parts(offset::grouped::<16>(3.0, 15.0, target)));

    fn encode_conventionally(values: &[f32]) -> Self {
        Self::from_parts(Sweep::Q2_K.encode(values))
    }

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let multiples = (self.scales.map(|byte| byte & 15), self.scales.map(|byte| byte >> 4));
        expand_with_mins::<16, 16>(&unpack::<2, 32, _>(&self.qs), (self.d, self.dmin), multiples, values);
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite() && self.dmin.is_finite()
    }
}

impl BlockQ3K {
    /// Each group's multiple of `d`.
    #[inline(always)]
    pub fn group_scales(&self) -> [i8; 16] {
        let (low, high) = self.scales.split_at(8);
        join(unpack::<4, 8, 16>(low), unpack::<2, 4, 16>(high), 4).map(|scale| scale as i8 - 32)
    }

    fn from_parts((d, multiples, codes): (f16, [i8; 16], [u8; 256])) -> Self {
        let multiples = multiples.map(|multiple| (multiple + 32) as u8);
        let mut scales = [0; 12];
        scales[..8].copy_from_slice(&pack::<4, 8, 8>(&multiples, 0));
        scales[8..].copy_from_slice(&pack::<2, 4, 4>(&multiples, 4));
        Self { hmask: pack::<1, 32, _>(&codes, 2), qs: pack::<2, 32, _>(&codes, 0), scales, d }
    }
}

impl Block for BlockQ3K {
    const TYPE: Type = Type::Q3_K;
    encode_by_search!(|target| Self::from_parts(centred::grouped::<16>(Integers::BITS_3, 32.0, target)));

    fn encode_conventionally(values: &[f32]) -> Self {
        Self::from_parts(conventional::three_bits(values))
    }

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let (d, scales) = (self.d.to_f32(), self.group_scales());
        let codes = join(unpack::<2, 32, 256>(&self.qs), unpack::<1, 32, _>(&self.hmask), 2);
        expand_centred::<16>(&codes, 4, values, |group| d * f32::from(scales[group]));
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

impl BlockQ4K {
    fn from_parts(offset::Grouped { d, dmin, scales, mins, codes }: offset::Grouped<8>) -> Self {
        Self { d, dmin, scales: pack_scales_and_mins(scales, mins), qs: pack::<4, 32, _>(&codes, 0) }
    }
}

impl Block for BlockQ4K {
    const TYPE: Type = Type::Q4_K;
    encode_by_search!(|target| Self::from_parts(offset::grouped(15.0, 63.0, target)));

    fn encode_conventionally(values: &[f32]) -> Self {
        Self::from_parts(Sweep::Q4_K.encode(values))
    }

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let codes = unpack::<4, 32, _>(&self.qs);
        expand_with_mins::<32, 8>(&codes, (self.d, self.dmin), scales_and_mins(&self.scales), values);
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite() && self.dmin.is_finite()
    }
}

impl BlockQ5K {
    fn from_parts(offset::Grouped { d, dmin, scales, mins, codes }: offset::Grouped<8>) -> Self {
        let scales = pack_scales_and_mins(scales, mins);
        Self { d, dmin, scales, qh: pack::<1, 32, _>(&codes, 4), qs: pack::<4, 32, _>(&codes, 0) }
    }
}

impl Block for BlockQ5K {
    const TYPE: Type = Type::Q5_K;
    encode_by_search!(|target| Self::from_parts(offset::grouped(31.0, 63.0, target)));

    fn encode_conventionally(values: &[f32]) -> Self {
        Self::from_parts(Sweep::Q5_K.encode(values))
    }

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let codes = join(unpack::<4, 32, _>(&self.qs), unpack::<1, 32, _>(&self.qh), 4);
        expand_with_mins::<32, 8>(&codes, (self.d, self.dmin), scales_and_mins(&self.scales), values);
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite() && self.dmin.is_finite()
    }
}

impl BlockQ6K {
    fn from_parts((d, scales, codes): (f16, [i8; 16], [u8; 256])) -> Self {
        Self { ql: pack::<4, 64, _>(&codes, 0), qh: pack::<2, 32, _>(&codes, 4), scales, d }
    }
}

impl Block for BlockQ6K {
    const TYPE: Type = Type::Q6_K;
    encode_by_search!(|target| Self::from_parts(centred::grouped(Integers::BITS_6, 128.0, target)));

    fn encode_conventionally(values: &[f32]) -> Self {
        Self::from_parts(conventional::six_bits(values))
    }

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let d = self.d.to_f32();
        let codes = join(unpack::<4, 64, 256>(&self.ql), unpack::<2, 32, _>(&self.qh), 4);
        expand_centred::<16>(&codes, 32, values, |group| d * f32::from(self.scales[group]));
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}
