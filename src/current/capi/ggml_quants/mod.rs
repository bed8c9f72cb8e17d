//! The functions of the private `ggml-quants.h`, which backends call, and the CPU backend's `quantize_row_*`.

use crate::core::types::rows;
use crate::current::capi::prelude::*;

macro_rules! row_functions {
    ($($ty:ident: $($kind:ident $name:ident),*;)*) => {
        $($(row_functions!(@$kind $name, $ty);)*)*
    };
    (@decode $name:ident, $ty:ident) => {
        #[export]
        pub fn $name(x: *const c_void, y: *mut f32, k: i64) {
            // SAFETY: both rows have `k` elements.
            unsafe { rows::decode(Type::$ty, x, y, k) }
        }
    };
    (@encode $name:ident, $ty:ident) => {
        #[export]
        pub fn $name(x: *const f32, y: *mut c_void, k: i64) {
            // SAFETY: both rows have `k` elements.
            unsafe { rows::encode(Type::$ty, x, y, k) }
        }
    };
    (@encode_rows $name:ident, $ty:ident) => {
        #[export]
        pub fn $name(src: *const f32, dst: *mut c_void, nrows: i64, n_per_row: i64, imatrix: *const f32) -> usize {
            // SAFETY: the matrices have the sizes that the caller gives.
            unsafe { rows::encode_rows(Type::$ty, src, dst, (0, nrows), n_per_row, imatrix) }
        }
    };
}

row_functions! {
    Q1_0: decode dequantize_row_q1_0, encode_rows quantize_q1_0, encode quantize_row_q1_0_ref, encode quantize_row_q1_0;
    Q2_0: decode dequantize_row_q2_0, encode_rows quantize_q2_0, encode quantize_row_q2_0_ref, encode quantize_row_q2_0;
    Q4_0: decode dequantize_row_q4_0, encode_rows quantize_q4_0, encode quantize_row_q4_0_ref, encode quantize_row_q4_0;
    Q4_1: decode dequantize_row_q4_1, encode_rows quantize_q4_1, encode quantize_row_q4_1_ref, encode quantize_row_q4_1;
    Q5_0: decode dequantize_row_q5_0, encode_rows quantize_q5_0, encode quantize_row_q5_0_ref, encode quantize_row_q5_0;
    Q5_1: decode dequantize_row_q5_1, encode_rows quantize_q5_1, encode quantize_row_q5_1_ref, encode quantize_row_q5_1;
    Q8_0: decode dequantize_row_q8_0, encode_rows quantize_q8_0, encode quantize_row_q8_0_ref, encode quantize_row_q8_0;
    Q8_1: encode quantize_row_q8_1_ref, encode quantize_row_q8_1;
    MXFP4: decode dequantize_row_mxfp4, encode_rows quantize_mxfp4, encode quantize_row_mxfp4_ref,
        encode quantize_row_mxfp4;
    NVFP4: decode dequantize_row_nvfp4, encode_rows quantize_nvfp4, encode quantize_row_nvfp4_ref,
        encode quantize_row_nvfp4;
    F8_E4M3: decode dequantize_row_f8_e4m3, encode_rows quantize_f8_e4m3, encode quantize_row_f8_e4m3_ref,
        encode quantize_row_f8_e4m3;
    Q2_K: decode dequantize_row_q2_K, encode_rows quantize_q2_K, encode quantize_row_q2_K_ref, encode quantize_row_q2_K;
    Q3_K: decode dequantize_row_q3_K, encode_rows quantize_q3_K, encode quantize_row_q3_K_ref, encode quantize_row_q3_K;
    Q4_K: decode dequantize_row_q4_K, encode_rows quantize_q4_K, encode quantize_row_q4_K_ref, encode quantize_row_q4_K;
    Q5_K: decode dequantize_row_q5_K, encode_rows quantize_q5_K, encode quantize_row_q5_K_ref, encode quantize_row_q5_K;
    Q6_K: decode dequantize_row_q6_K, encode_rows quantize_q6_K, encode quantize_row_q6_K_ref, encode quantize_row_q6_K;
    Q8_K: decode dequantize_row_q8_K, encode quantize_row_q8_K_ref, encode quantize_row_q8_K;
    TQ1_0: decode dequantize_row_tq1_0, encode_rows quantize_tq1_0, encode quantize_row_tq1_0_ref,
        encode quantize_row_tq1_0;
    TQ2_0: decode dequantize_row_tq2_0, encode_rows quantize_tq2_0, encode quantize_row_tq2_0_ref,
        encode quantize_row_tq2_0;
    IQ1_S: decode dequantize_row_iq1_s, encode_rows quantize_iq1_s;
    IQ1_M: decode dequantize_row_iq1_m, encode_rows quantize_iq1_m;
    IQ2_XXS: decode dequantize_row_iq2_xxs, encode_rows quantize_iq2_xxs;
    IQ2_XS: decode dequantize_row_iq2_xs, encode_rows quantize_iq2_xs;
    IQ2_S: decode dequantize_row_iq2_s, encode_rows quantize_iq2_s, encode quantize_row_iq2_s_ref;
    IQ3_XXS: decode dequantize_row_iq3_xxs, encode_rows quantize_iq3_xxs, encode quantize_row_iq3_xxs_ref;
    IQ3_S: decode dequantize_row_iq3_s, encode_rows quantize_iq3_s, encode quantize_row_iq3_s_ref;
    IQ4_NL: decode dequantize_row_iq4_nl, encode_rows quantize_iq4_nl, encode quantize_row_iq4_nl_ref,
        encode quantize_row_iq4_nl;
    IQ4_XS: decode dequantize_row_iq4_xs, encode_rows quantize_iq4_xs, encode quantize_row_iq4_xs_ref,
        encode quantize_row_iq4_xs;
}

/// Does nothing: the codebook search has no tables to build.
#[export]
pub fn iq2xs_init_impl(_type: ggml_type) {}

/// Does nothing: the codebook search has no tables to free.
#[export]
pub fn iq2xs_free_impl(_type: ggml_type) {}

/// Does nothing: the codebook search has no tables to build.
#[export]
pub fn iq3xs_init_impl(_grid_size: c_int) {}

/// Does nothing: the codebook search has no tables to free.
#[export]
pub fn iq3xs_free_impl(_grid_size: c_int) {}
