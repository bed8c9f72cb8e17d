//! Rows of plain floats, at any alignment.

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

pub fn encode_i32(src: &[f32], dst: &mut [u8]) {
    encode(src, dst, |value| (value as i32).to_ne_bytes());
}
