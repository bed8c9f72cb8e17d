//! The functions of the private `ggml-quants.h`, and of `k_quants.h` before it.

use crate::core::types::rows;
use crate::front::capi::prelude::*;
use crate::front::quantize::{encode_counting, from_float, vec_dot};

macro_rules! row_functions {
    ($($ty:ident: $($kind:ident $name:ident),*;)*) => {
        $($(row_functions!(@$kind $name, $ty);)*)*
    };
    (@decode $name:ident, $ty:ident) => {
        #[export]
        pub fn $name(x: *const c_void, y: *mut f32, k: c_int) {
            // SAFETY: the caller's pointers cover so many elements.
            unsafe { rows::decode(Type::$ty, x, y, k.into()) }
        }
    };
    (@encode $name:ident, $ty:ident) => {
        #[export]
        pub fn $name(x: *const f32, y: *mut c_void, k: c_int) {
            // SAFETY: as above.
            unsafe { from_float::<{ Type::$ty.id() }>(x, y, k) }
        }
    };
    (@dot $name:ident, $ty:ident) => {
        #[export]
        pub fn $name(n: c_int, s: *mut f32, x: *const c_void, y: *const c_void) {
            // SAFETY: as above.
            unsafe { vec_dot::<{ Type::$ty.id() }>(n, s, x, y) }
        }
    };
    (@encode_rows $name:ident, $ty:ident) => {
        #[export]
        pub fn $name(src: *const f32, dst: *mut c_void, nrows: c_int, len: c_int, hist: *mut i64, imatrix: *const f32) -> usize {
            let (rows, len) = (i64::from(nrows), i64::from(len));
            // SAFETY: as above.
            unsafe { encode_counting(Type::$ty, (src, dst), [0, rows * len, len], hist, imatrix) }
        }
    };
}

row_functions! {
    Q4_0: decode dequantize_row_q4_0, dot ggml_vec_dot_q4_0_q8_0, encode_rows quantize_q4_0,
        encode quantize_row_q4_0_reference, encode quantize_row_q4_0;
    Q4_1: decode dequantize_row_q4_1, dot ggml_vec_dot_q4_1_q8_1, encode_rows quantize_q4_1,
        encode quantize_row_q4_1_reference, encode quantize_row_q4_1;
    Q5_0: decode dequantize_row_q5_0, dot ggml_vec_dot_q5_0_q8_0, encode_rows quantize_q5_0,
        encode quantize_row_q5_0_reference, encode quantize_row_q5_0;
    Q5_1: decode dequantize_row_q5_1, dot ggml_vec_dot_q5_1_q8_1, encode_rows quantize_q5_1,
        encode quantize_row_q5_1_reference, encode quantize_row_q5_1;
    Q8_0: decode dequantize_row_q8_0, dot ggml_vec_dot_q8_0_q8_0,
        encode quantize_row_q8_0_reference, encode quantize_row_q8_0;
    Q8_1: encode quantize_row_q8_1_reference, encode quantize_row_q8_1;
    Q2_K: decode dequantize_row_q2_K, dot ggml_vec_dot_q2_K_q8_K, encode_rows quantize_q2_K,
        encode quantize_row_q2_K_reference, encode quantize_row_q2_K;
    Q3_K: decode dequantize_row_q3_K, dot ggml_vec_dot_q3_K_q8_K, encode_rows quantize_q3_K,
        encode quantize_row_q3_K_reference, encode quantize_row_q3_K;
    Q4_K: decode dequantize_row_q4_K, dot ggml_vec_dot_q4_K_q8_K, encode_rows quantize_q4_K,
        encode quantize_row_q4_K_reference, encode quantize_row_q4_K;
    Q5_K: decode dequantize_row_q5_K, dot ggml_vec_dot_q5_K_q8_K, encode_rows quantize_q5_K,
        encode quantize_row_q5_K_reference, encode quantize_row_q5_K;
    Q6_K: decode dequantize_row_q6_K, dot ggml_vec_dot_q6_K_q8_K, encode_rows quantize_q6_K,
        encode quantize_row_q6_K_reference, encode quantize_row_q6_K;
    Q8_K: decode dequantize_row_q8_K,
        encode quantize_row_q8_K_reference, encode quantize_row_q8_K;
    IQ2_XXS: decode dequantize_row_iq2_xxs, dot ggml_vec_dot_iq2_xxs_q8_K, encode_rows quantize_iq2_xxs;
    IQ2_XS: decode dequantize_row_iq2_xs, dot ggml_vec_dot_iq2_xs_q8_K, encode_rows quantize_iq2_xs;
}

/// Does nothing: the codebook search has no tables to build.
#[export]
pub fn iq2xs_init_impl(_grid_size: c_int) {}

/// Does nothing: the codebook search has no tables to free.
#[export]
pub fn iq2xs_free_impl(_grid_size: c_int) {}
