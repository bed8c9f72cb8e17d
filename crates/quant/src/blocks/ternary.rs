//! Formats for models that were trained to have two or three weight values, which they store without loss.

use super::{Block, expand, expand_centred, layouts};
use crate::Type;
use crate::bits::{pack, unpack};
use crate::numbers::{clamp, inverse, largest_magnitude, low_bits, map, round_away, sum_by};
use half::f16;

layouts! {
    /// 128 values of `d` or, for a clear bit, `-d`.
    pub struct BlockQ1_0 { pub d: f16, pub qs: [u8; 16] }

    /// 64 values of `d * (code - 1)`.
    pub struct BlockQ2_0 { pub d: f16, pub qs: [u8; 16] }

    /// 256 values of `d * (digit - 1)`. A byte is a fraction of 256 with five digits in base three, or four in `qh`.
    pub struct BlockTq1_0 { pub qs: [u8; 48], pub qh: [u8; 4], pub d: f16 }

    /// 256 values of `d * (code - 1)`.
    pub struct BlockTq2_0 { pub qs: [u8; 64], pub d: f16 }
}

/// The largest magnitude, and 0, 1 or 2 for each value.
#[inline(always)]
fn round_ternary<const N: usize>(values: &[f32]) -> (f16, [u8; N]) {
    let scale = largest_magnitude(values);
    let inverse = inverse(scale);
    (f16::from_f32(scale), map(values, |x| low_bits(round_away(clamp(x * inverse, -1.0, 1.0)) + 1.0) as u8))
}

impl Block for BlockQ1_0 {
    const TYPE: Type = Type::Q1_0;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let d = self.d.to_f32();
        let masks: [[u32; 8]; 16] = [std::array::from_fn(|bit| 1 << bit); 16];
        let byte = |index: usize| u32::from(self.qs[index]);
        expand::<8, _, _>(masks.as_flattened(), values, byte, |byte, mask| if byte & mask == 0 { -d } else { d });
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let signs: [u8; 128] = map(values, |x| u8::from(x >= 0.0));
        Self { d: f16::from_f32(sum_by(values, f32::abs) / 128.0), qs: pack::<1, 1, _>(&signs, 0) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

impl Block for BlockQ2_0 {
    const TYPE: Type = Type::Q2_0;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_centred::<64>(&unpack::<2, 1, 64>(&self.qs), 1, values, |_| self.d.to_f32());
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (d, codes) = round_ternary::<64>(values);
        Self { d, qs: pack::<2, 1, _>(&codes, 0) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

/// Digit `k` of byte `i` is code `k * RUN + i`.
#[inline(always)]
fn unpack_digits<const RUN: usize>(bytes: &[u8], codes: &mut [u8]) {
    let mut fractions: [u16; RUN] = map(bytes, u16::from);
    for codes in codes.as_chunks_mut::<RUN>().0 {
        for i in 0..RUN {
            codes[i] = ((fractions[i] * 3) >> 8) as u8;
            fractions[i] = (fractions[i] * 3) & 255;
        }
    }
}

#[inline(always)]
fn pack_digits<const RUN: usize>(codes: &[u8]) -> [u8; RUN] {
    let mut numbers = [0u16; RUN];
    for (codes, place) in codes.as_chunks::<RUN>().0.iter().zip([81, 27, 9, 3, 1]) {
        for i in 0..RUN {
            numbers[i] += place * u16::from(codes[i]);
        }
    }
    // Rounding up keeps every digit when the fraction is cut short.
    map(&numbers, |number| (number * 256).div_ceil(243) as u8)
}

impl BlockTq1_0 {
    /// Each value's digit.
    #[inline(always)]
    pub fn codes(&self) -> [u8; 256] {
        let mut codes = [0; 256];
        unpack_digits::<32>(&self.qs[..32], &mut codes[..160]);
        unpack_digits::<16>(&self.qs[32..], &mut codes[160..240]);
        unpack_digits::<4>(&self.qh, &mut codes[240..]);
        codes
    }
}

impl Block for BlockTq1_0 {
    const TYPE: Type = Type::TQ1_0;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let d = self.d.to_f32();
        expand_centred::<32>(&self.codes(), 1, values, |_| d);
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (d, codes) = round_ternary::<256>(values);
        let mut qs = [0; 48];
        qs[..32].copy_from_slice(&pack_digits::<32>(&codes[..160]));
        qs[32..].copy_from_slice(&pack_digits::<16>(&codes[160..240]));
        Self { qs, qh: pack_digits(&codes[240..]), d }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

impl Block for BlockTq2_0 {
    const TYPE: Type = Type::TQ2_0;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let d = self.d.to_f32();
        expand_centred::<32>(&unpack::<2, 32, 256>(&self.qs), 1, values, |_| d);
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (d, codes) = round_ternary::<256>(values);
        Self { qs: pack::<2, 32, _>(&codes, 0), d }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}
