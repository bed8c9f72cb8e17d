//! Converting floats to other types and back.

use crate::core::capi::prelude::*;
use crate::core::report::require;
use crate::core::types::rows;
use rggml_quant::{bf16, f16};

/// Widens a half-precision float.
#[export]
pub fn ggml_fp16_to_fp32(x: ggml_fp16_t) -> f32 {
    f16::from_bits(x).to_f32()
}

/// The nearest half-precision float. Ties go to even.
#[export]
pub fn ggml_fp32_to_fp16(x: f32) -> ggml_fp16_t {
    f16::from_f32(x).to_bits()
}

/// Widens a bfloat16.
#[export]
pub fn ggml_bf16_to_fp32(x: ggml_bf16_t) -> f32 {
    f32::from_bits(u32::from(x.bits) << 16)
}

/// The nearest bfloat16. Ties go to even.
#[export]
pub fn ggml_fp32_to_bf16(x: f32) -> ggml_bf16_t {
    ggml_bf16_t { bits: bf16::from_f32(x).to_bits() }
}

/// Widens `n` half-precision floats.
#[export]
pub fn ggml_fp16_to_fp32_row(x: *const ggml_fp16_t, y: *mut f32, n: Count) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::decode(Type::F16, x.cast(), y, n) }
}

/// Rounds `n` floats to half precision.
#[export]
pub fn ggml_fp32_to_fp16_row(x: *const f32, y: *mut ggml_fp16_t, n: Count) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::F16, x, y.cast(), n) }
}

/// Widens `n` bfloat16 values.
#[export]
pub fn ggml_bf16_to_fp32_row(x: *const ggml_bf16_t, y: *mut f32, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::decode(Type::BF16, x.cast(), y, n) }
}

/// Rounds `n` floats to bfloat16. Subnormals are kept on every CPU.
#[export]
pub fn ggml_fp32_to_bf16_row(x: *const f32, y: *mut ggml_bf16_t, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::BF16, x, y.cast(), n) }
}

/// The same as `ggml_fp32_to_bf16_row`.
#[export]
pub fn ggml_fp32_to_bf16_row_ref(x: *const f32, y: *mut ggml_bf16_t, n: i64) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::BF16, x, y.cast(), n) }
}

/// Does nothing: quantizing needs no preparation.
#[export]
pub fn ggml_quantize_init(r#type: ggml_type) {
    let _ = r#type;
}

/// Does nothing: quantizing keeps no memory.
#[export]
pub fn ggml_quantize_free() {}

/// Whether `ggml_quantize_chunk` needs an importance matrix for this type.
#[export]
pub fn ggml_quantize_requires_imatrix(r#type: ggml_type) -> bool {
    r#type.checked().is_some_and(Type::needs_importance)
}

/// Quantizes `nrows` rows of a matrix, from element `start` on, and returns the bytes written.
///
/// `src` and `dst` point to the whole matrix, and `start` is the start of a row. `imatrix` is NULL, or says for each
/// of the `n_per_row` columns how much its error counts. Threads may call this at once; a large chunk uses every core.
#[export]
pub fn ggml_quantize_chunk(
    r#type: Type,
    src: *const f32,
    dst: *mut c_void,
    start: i64,
    nrows: i64,
    n_per_row: i64,
    imatrix: *const f32,
) -> usize {
    require!(n_per_row > 0 && start % n_per_row == 0, "element {start} does not start a row of {n_per_row}");
    // SAFETY: the matrices have the sizes that the caller gives.
    unsafe { rows::encode_rows(r#type, src, dst, (start / n_per_row, nrows), n_per_row, imatrix) }
}
