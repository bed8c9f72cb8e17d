//! Rows of plain floats, at any alignment.

use crate::wide::widest;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

#[inline(always)]
fn decode<const N: usize>(src: &[u8], dst: &mut [f32], convert: impl Fn([u8; N]) -> f32) {
    dst.iter_mut().zip(src.as_chunks().0).for_each(|(value, &bytes)| *value = convert(bytes));
}

#[inline(always)]
fn encode<const N: usize>(src: &[f32], dst: &mut [u8], convert: impl Fn(f32) -> [u8; N]) {
    dst.as_chunks_mut().0.iter_mut().zip(src).for_each(|(bytes, &value)| *bytes = convert(value));
}

pub fn decode_f16(src: &[u8], dst: &mut [f32]) {
    match bytemuck::try_cast_slice::<u8, f16>(src) {
        Ok(halves) => halves.convert_to_f32_slice(dst),
        Err(_) => decode(src, dst, |bytes| f16::from_ne_bytes(bytes).to_f32()),
    }
}

pub fn encode_f16(src: &[f32], dst: &mut [u8]) {
    match bytemuck::try_cast_slice_mut::<u8, f16>(dst) {
        Ok(halves) => halves.convert_from_f32_slice(src),
        Err(_) => encode(src, dst, |value| f16::from_f32(value).to_ne_bytes()),
    }
}

/// A shift, which keeps a NaN's bits as they are.
pub fn decode_bf16(src: &[u8], dst: &mut [f32]) {
    decode(src, dst, |bytes| f32::from_bits(u32::from(u16::from_ne_bytes(bytes)) << 16));
}

pub fn encode_bf16(src: &[f32], dst: &mut [u8]) {
    encode(src, dst, |value| bf16::from_f32(value).to_ne_bytes());
}

/// E4M3 has a sign, four bits of exponent with a bias of 7, and three of fraction. It has no infinity, and with all
/// seven bits set it is NaN. A normal value is thus an `f32` without its last 20 bits, and with a smaller bias.
pub const F8_NAN: u8 = 0x7f;
const F8_DROPPED_BITS: u32 = 20;
const F8_REBIAS: u32 = (127 - 7) << 3;
const F8_MAX: f32 = 448.0;
/// Below the least normal value, a code counts these steps.
const F8_STEP: f32 = 1.0 / 512.0;
const F8_LEAST_NORMAL: u32 = 8;

pub fn decode_f8(src: &[u8], dst: &mut [f32]) {
    #[inline(always)]
    fn value([byte]: [u8; 1]) -> f32 {
        let (sign, code) = (u32::from(byte & !F8_NAN) << 24, u32::from(byte & F8_NAN));
        let normal = (code + F8_REBIAS) << F8_DROPPED_BITS;
        let size = if code < F8_LEAST_NORMAL { (code as i32 as f32 * F8_STEP).to_bits() } else { normal };
        f32::from_bits(if code == F8_NAN.into() { f32::NAN.to_bits() } else { sign | size })
    }
    widest(
        #[inline(always)]
        || decode(src, dst, value),
    )
}

/// Rounds to the nearest, with ties to even. What is too large, infinity included, becomes the largest value.
pub fn encode_f8(src: &[f32], dst: &mut [u8]) {
    encode(src, dst, |value| {
        let (sign, size) = (u8::from(value.is_sign_negative()) << 7, value.abs().min(F8_MAX));
        let code = if size < F8_LEAST_NORMAL as f32 * F8_STEP {
            (size / F8_STEP).round_ties_even() as u32
        } else {
            // Just under a half carries for all above a tie, and the last kept bit decides the tie.
            let (bits, under_half) = (size.to_bits(), (1 << (F8_DROPPED_BITS - 1)) - 1);
            ((bits + under_half + (bits >> F8_DROPPED_BITS & 1)) >> F8_DROPPED_BITS) - F8_REBIAS
        };
        [if value.is_nan() { F8_NAN } else { sign | code as u8 }]
    });
}

pub fn encode_i32(src: &[f32], dst: &mut [u8]) {
    encode(src, dst, |value| (value as i32).to_ne_bytes());
}
