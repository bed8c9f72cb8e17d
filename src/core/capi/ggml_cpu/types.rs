//! Row functions for each element type.

use crate::core::capi::prelude::*;
use crate::core::types::{cpu_traits, rows};

/// A type's row encoder and dot product. They are portable and plain: graphs use faster kernels.
#[export]
pub fn ggml_get_type_traits_cpu(r#type: ggml_type) -> *const ggml_type_traits_cpu {
    cpu_traits(r#type)
}

/// Copies `n` floats.
#[export]
pub fn ggml_cpu_fp32_to_fp32(x: *const f32, y: *mut f32, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::F32, x, y.cast(), n) }
}

/// Rounds `n` floats towards zero. Values out of range saturate, and NaN gives 0.
#[export]
pub fn ggml_cpu_fp32_to_i32(x: *const f32, y: *mut i32, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::I32, x, y.cast(), n) }
}

/// Rounds `n` floats to half precision.
#[export]
pub fn ggml_cpu_fp32_to_fp16(x: *const f32, y: *mut ggml_fp16_t, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::F16, x, y.cast(), n) }
}

/// Widens `n` half-precision floats.
#[export]
pub fn ggml_cpu_fp16_to_fp32(x: *const ggml_fp16_t, y: *mut f32, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::decode(Type::F16, x.cast(), y, n) }
}

/// Rounds `n` floats to bfloat16.
#[export]
pub fn ggml_cpu_fp32_to_bf16(x: *const f32, y: *mut ggml_bf16_t, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::BF16, x, y.cast(), n) }
}

/// Widens `n` bfloat16 values.
#[export]
pub fn ggml_cpu_bf16_to_fp32(x: *const ggml_bf16_t, y: *mut f32, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::decode(Type::BF16, x.cast(), y, n) }
}
