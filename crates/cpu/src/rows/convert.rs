//! Dense runs of any type, to and from `f32`.

use crate::Isa;
use crate::simd::{Floats, MAX_LANES, Simd, dispatch};
use rggml_quant::Type;

/// Decodes `bytes`, which need no alignment.
pub fn widen(isa: Isa, ty: Type, bytes: &[u8], out: &mut [f32]) {
    assert_eq!(bytes.len(), ty.row_bytes(out.len()));
    match ty {
        Type::F32 => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
        Type::F16 => dispatch!(isa, s => widen_halves::<_, false>(s, bytes, out)),
        Type::BF16 => dispatch!(isa, s => widen_halves::<_, true>(s, bytes, out)),
        Type::F64 => decode(bytes, out, |bytes| f64::from_ne_bytes(bytes) as f32),
        Type::I8 => decode(bytes, out, |bytes| i8::from_ne_bytes(bytes).into()),
        Type::I16 => decode(bytes, out, |bytes| i16::from_ne_bytes(bytes).into()),
        Type::I32 => decode(bytes, out, |bytes| i32::from_ne_bytes(bytes) as f32),
        Type::I64 => decode(bytes, out, |bytes| i64::from_ne_bytes(bytes) as f32),
        _ => rggml_quant::dequantize(ty, bytes, out),
    }
}

/// Encodes `values`. Floats round to the nearest, and integers towards zero.
pub fn narrow(isa: Isa, ty: Type, values: &[f32], bytes: &mut [u8]) {
    assert_eq!(bytes.len(), ty.row_bytes(values.len()));
    match ty {
        Type::F32 => bytes.copy_from_slice(bytemuck::cast_slice(values)),
        Type::F16 => dispatch!(isa, s => narrow_to_f16(s, values, bytes)),
        Type::F64 => encode(values, bytes, |value| f64::from(value).to_ne_bytes()),
        Type::I8 => encode(values, bytes, |value| (value as i8).to_ne_bytes()),
        Type::I16 => encode(values, bytes, |value| (value as i16).to_ne_bytes()),
        Type::I64 => encode(values, bytes, |value| (value as i64).to_ne_bytes()),
        _ => rggml_quant::quantize_conventionally(ty, values, bytes),
    }
}

fn decode<const N: usize>(bytes: &[u8], out: &mut [f32], decode: impl Fn([u8; N]) -> f32) {
    out.iter_mut().zip(bytes.as_chunks().0).for_each(|(out, &bytes)| *out = decode(bytes));
}

fn encode<const N: usize>(values: &[f32], bytes: &mut [u8], encode: impl Fn(f32) -> [u8; N]) {
    bytes.as_chunks_mut().0.iter_mut().zip(values).for_each(|(bytes, &value)| *bytes = encode(value));
}

#[inline(always)]
fn widen_halves<S: Simd, const BRAIN: bool>(s: S, bytes: &[u8], out: &mut [f32]) {
    let (mut from, mut to) = (bytes.chunks_exact(2 * S::LANES), out.chunks_exact_mut(S::LANES));
    for (from, to) in from.by_ref().zip(to.by_ref()) {
        s.write(load_halves::<S, BRAIN>(s, from), to);
    }
    if let rest @ [_, ..] = from.remainder() {
        let mut padded = [0; 2 * MAX_LANES];
        padded[..rest.len()].copy_from_slice(rest);
        s.write(load_halves::<S, BRAIN>(s, &padded), to.into_remainder());
    }
}

#[inline(always)]
fn load_halves<S: Simd, const BRAIN: bool>(s: S, bytes: &[u8]) -> S::F32 {
    let from = bytes[..2 * S::LANES].as_ptr().cast();
    // SAFETY: the slice holds a vector's worth.
    unsafe { if BRAIN { s.load_bf16(from) } else { s.load_f16(from) } }
}

#[inline(always)]
fn narrow_to_f16<S: Simd>(s: S, values: &[f32], bytes: &mut [u8]) {
    let (mut from, mut to) = (values.chunks_exact(S::LANES), bytes.chunks_exact_mut(2 * S::LANES));
    for (from, to) in from.by_ref().zip(to.by_ref()) {
        // SAFETY: the chunk has room for a vector's worth.
        unsafe { s.read(from, 0.0).store_f16(to.as_mut_ptr().cast()) };
    }
    if let rest @ [_, ..] = to.into_remainder() {
        let mut padded = [0u8; 2 * MAX_LANES];
        // SAFETY: no vector is longer than the array.
        unsafe { s.read(from.remainder(), 0.0).store_f16(padded.as_mut_ptr().cast()) };
        rest.copy_from_slice(&padded[..rest.len()]);
    }
}
