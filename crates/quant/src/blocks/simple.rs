//! Formats with one scale per block.
//!
//! Without importance they follow a fixed rule, down to the last bit: GPU backends fill KV caches by the same one.
//! Its multiply-adds are fused, as C compilers fuse them on CPUs that can. That decides some ties.

use super::{Block, expand_centred, expand_offset, expand_signed, layouts};
use crate::Type;
use crate::bits::{pack, unpack};
use crate::numbers::*;
use crate::search::{Integers, Target, centred, offset};
use half::f16;

layouts! {
    /// 32 values of `d * (code - 8)`.
    pub struct BlockQ4_0 { pub d: f16, pub qs: [u8; 16] }

    /// 32 values of `d * code + m`.
    pub struct BlockQ4_1 { pub d: f16, pub m: f16, pub qs: [u8; 16] }

    /// 32 values of `d * (code - 16)`.
    pub struct BlockQ5_0 { pub d: f16, pub qh: [u8; 4], pub qs: [u8; 16] }

    /// 32 values of `d * code + m`.
    pub struct BlockQ5_1 { pub d: f16, pub m: f16, pub qh: [u8; 4], pub qs: [u8; 16] }

    /// 32 values of `d * q`.
    pub struct BlockQ8_0 { pub d: f16, pub qs: [i8; 32] }

    /// 32 values of `d * q`, and their sum `s`.
    pub struct BlockQ8_1 { pub d: f16, pub s: f16, pub qs: [i8; 32] }

    /// 256 values of `d * q`, and the sum of each 16 `q`.
    pub struct BlockQ8K { pub d: f32, pub qs: [i8; 256], pub bsums: [i16; 16] }
}

/// Gives the extreme value the code 0, the farthest from `zero`.
#[inline(always)]
fn round_centred(values: &[f32], zero: f32) -> (f16, [u8; 32]) {
    let scale = extreme(values) / -zero;
    let inverse = inverse(scale);
    (
        f16::from_f32(scale),
        map(values, |x| low_bits(floor(min(x.mul_add(inverse, zero + 0.5), 2.0 * zero - 1.0))) as u8),
    )
}

/// Spreads the codes from the lowest value to the highest.
#[inline(always)]
fn round_offset(values: &[f32], top: f32) -> (f16, f16, [u8; 32]) {
    let (low, high) = range(values);
    let scale = (high - low) / top;
    let inverse = inverse(scale);
    let codes = map(values, |x| low_bits(floor(min((x - low).mul_add(inverse, 0.5), top))) as u8);
    (f16::from_f32(scale), f16::from_f32(low), codes)
}

#[inline(always)]
fn round_bytes(values: &[f32]) -> (f32, [i8; 32]) {
    let scale = largest_magnitude(values) / 127.0;
    let inverse = inverse(scale);
    (scale, map(values, |x| low_bits(round_away(x * inverse)) as i8))
}

#[inline(always)]
fn five_bit_codes(qs: &[u8; 16], qh: [u8; 4]) -> [u8; 32] {
    let mut codes = unpack::<4, 16, 32>(qs);
    for (i, code) in codes.iter_mut().enumerate() {
        *code |= if u32::from_le_bytes(qh) & 1 << i == 0 { 0 } else { 16 };
    }
    codes
}

#[inline(always)]
fn fifth_bits(codes: [u8; 32]) -> [u8; 4] {
    (0..32).fold(0u32, |bits, i| bits | u32::from(codes[i] & 16 != 0) << i).to_le_bytes()
}

impl Block for BlockQ4_0 {
    const TYPE: Type = Type::Q4_0;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_centred::<32>(&unpack::<4, 16, 32>(&self.qs), 8, values, |_| self.d.to_f32());
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (d, codes) = round_centred(values, 8.0);
        Self { d, qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn encode_weighted(values: &[f32], importance: &[f32]) -> Self {
        let (d, codes) = centred::single(Integers::BITS_4, &Target::new(values, Some(importance)));
        Self { d, qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

impl Block for BlockQ4_1 {
    const TYPE: Type = Type::Q4_1;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_offset::<32>(&unpack::<4, 16, 32>(&self.qs), values, |_| (self.d.to_f32(), self.m.to_f32()));
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (d, m, codes) = round_offset(values, 15.0);
        Self { d, m, qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn encode_weighted(values: &[f32], importance: &[f32]) -> Self {
        let (d, m, codes) = offset::single(15.0, &Target::new(values, Some(importance)));
        Self { d, m, qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite() && self.m.is_finite()
    }
}

impl Block for BlockQ5_0 {
    const TYPE: Type = Type::Q5_0;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_centred::<32>(&five_bit_codes(&self.qs, self.qh), 16, values, |_| self.d.to_f32());
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (d, codes) = round_centred(values, 16.0);
        Self { d, qh: fifth_bits(codes), qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn encode_weighted(values: &[f32], importance: &[f32]) -> Self {
        let (d, codes) = centred::single(Integers::BITS_5, &Target::new(values, Some(importance)));
        Self { d, qh: fifth_bits(codes), qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

impl Block for BlockQ5_1 {
    const TYPE: Type = Type::Q5_1;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_offset::<32>(&five_bit_codes(&self.qs, self.qh), values, |_| (self.d.to_f32(), self.m.to_f32()));
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (d, m, codes) = round_offset(values, 31.0);
        Self { d, m, qh: fifth_bits(codes), qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn encode_weighted(values: &[f32], importance: &[f32]) -> Self {
        let (d, m, codes) = offset::single(31.0, &Target::new(values, Some(importance)));
        Self { d, m, qh: fifth_bits(codes), qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite() && self.m.is_finite()
    }
}

impl Block for BlockQ8_0 {
    const TYPE: Type = Type::Q8_0;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_signed::<32>(&self.qs, values, |_| self.d.to_f32());
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (scale, qs) = round_bytes(values);
        Self { d: f16::from_f32(scale), qs }
    }

    /// ggml's vector code rounds ties to even, and on x86 it finds the factor with one division.
    #[inline(always)]
    fn encode_conventionally(values: &[f32]) -> Self {
        let largest = largest_magnitude(values);
        let factor =
            if cfg!(target_arch = "x86_64") && largest > 0.0 { 127.0 / largest } else { inverse(largest / 127.0) };
        Self { d: f16::from_f32(largest / 127.0), qs: map(values, |x| low_bits(x * factor) as i8) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

impl Block for BlockQ8_1 {
    const TYPE: Type = Type::Q8_1;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_signed::<32>(&self.qs, values, |_| self.d.to_f32());
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let (scale, qs) = round_bytes(values);
        Self { d: f16::from_f32(scale), s: f16::from_f32(scale * f32::from(sum(&qs))), qs }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite() && self.s.is_finite()
    }
}

impl Block for BlockQ8K {
    const TYPE: Type = Type::Q8_K;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_signed::<32>(&self.qs, values, |_| self.d);
    }

    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let extreme = extreme(values);
        let factor = if extreme == 0.0 { 0.0 } else { -127.0 / extreme };
        let qs: [i8; 256] = map(values, |x| low_bits_of_product(x, factor) as i8);
        Self { d: inverse(factor), qs, bsums: map(qs.as_chunks::<16>().0, |group| sum(&group)) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

#[inline(always)]
fn sum(levels: &[i8]) -> i16 {
    levels.iter().map(|&level| i16::from(level)).sum()
}
