//! Converting floats to other types and back.

use crate::front::capi::prelude::*;
use crate::front::quantize::encode_counting;
use rggml_quant::f16;
use std::ptr;

/// Widens a half-precision float.
#[export(instead)]
pub fn ggml_fp16_to_fp32(x: HalfByValue) -> f32 {
    f16::from_bits(bytemuck::pod_read_unaligned(&x.to_le_bytes()[..2])).to_f32()
}

/// The nearest half-precision float. Ties go to even.
#[export(instead)]
pub fn ggml_fp32_to_fp16(x: f32) -> HalfByValue {
    let bits = u32::from(f16::from_f32(x).to_bits());
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<HalfByValue>()])
}

/// Quantizes `nrows` rows of a matrix, from element `start` on, and returns the bytes written.
///
/// `hist` is NULL or has 16 counts, to which the types with blocks of 32 add their codes. `imatrix` is NULL, or says
/// for each column how much its error counts.
#[cfg(not(flat_chunks))]
#[export(instead)]
pub fn ggml_quantize_chunk(
    r#type: Type,
    src: *const f32,
    dst: *mut c_void,
    start: c_int,
    nrows: c_int,
    n_per_row: c_int,
    hist: *mut i64,
    imatrix: *const f32,
) -> usize {
    let [start, rows, row_len] = [start, nrows, n_per_row].map(i64::from);
    // SAFETY: the caller's pointers cover so many elements.
    unsafe { encode_counting(r#type, (src, dst), [start, rows * row_len, row_len], hist, imatrix) }
}

/// Quantizes `n` elements of an array, from `start` on, and returns the bytes written.
///
/// `hist` is NULL or has 16 counts, to which the types with blocks of 32 add their codes.
#[cfg(flat_chunks)]
#[export(instead)]
pub fn ggml_quantize_chunk(
    r#type: Type,
    src: *const f32,
    dst: *mut c_void,
    start: c_int,
    n: c_int,
    hist: *mut i64,
) -> usize {
    // SAFETY: the caller's pointers cover so many elements.
    unsafe {
        encode_counting(r#type, (src, dst), [start.into(), n.into(), r#type.block_len() as i64], hist, ptr::null())
    }
}

exports! {
    fn each(src: *const f32, dst: *mut c_void, n: c_int, k: c_int, hist: *mut i64) -> usize;

    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q4_0 {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q4_0, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q4_1 {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q4_1, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q5_0 {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q5_0, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q5_1 {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q5_1, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q8_0 {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q8_0, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q2_K {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q2_K, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q3_K {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q3_K, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q4_K {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q4_K, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q5_K {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q5_K, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
    /// Quantizes `n` floats in rows of `k`, as `ggml_quantize_chunk` does.
    ggml_quantize_q6_K {
        // SAFETY: the caller's pointers cover so many elements.
        unsafe { encode_counting(Type::Q6_K, (src, dst), [0, n.into(), k.into()], hist, ptr::null()) }
    }
}
