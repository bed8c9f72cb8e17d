//! Row functions.

use crate::core::report::require;
use crate::core::types::{dot_type, rows, traits};
use crate::early::capi::prelude::*;
use crate::early::quantize::{from_float, known, vec_dot};

/// Widens `n` half-precision floats.
#[export(instead)]
pub fn ggml_fp16_to_fp32_row(x: *const ggml_fp16_t, y: *mut f32, n: usize) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::decode(Type::F16, x.cast(), y, n as i64) }
}

/// Rounds `n` floats to half precision.
#[export(instead)]
pub fn ggml_fp32_to_fp16_row(x: *const f32, y: *mut ggml_fp16_t, n: usize) {
    // SAFETY: both rows have `n` elements.
    unsafe { rows::encode(Type::F16, x, y.cast(), n as i64) }
}

/// For type `ID`, whose dot products take type `DOT`.
fn functions<const ID: u32, const DOT: u32>() -> quantize_fns_t {
    quantize_fns_t {
        dequantize_row_q: traits(known(ID).into_c()).to_float,
        quantize_row_q: Some(from_float::<ID>),
        quantize_row_q_reference: Some(from_float::<ID>),
        quantize_row_q_dot: Some(from_float::<DOT>),
        vec_dot_q: (known(ID) != Type::Q8_1).then_some(vec_dot::<ID>),
        vec_dot_type: known(DOT).into_c(),
    }
}

/// The row functions of type `i`, which are all NULL unless it is quantised. They are plain: graphs use faster kernels.
#[export]
pub fn ggml_internal_get_quantize_fn(i: usize) -> quantize_fns_t {
    require!(i < GGML_TYPE_COUNT.0 as usize, "there is no type {i}");
    macro_rules! of_each {
        ($($ty:ident)*) => {
            match ggml_type(i as c_int).named() {
                $(Some(Type::$ty) => functions::<{ Type::$ty.id() }, { dot_type(Type::$ty).id() }>(),)*
                _ => quantize_fns_t::default(),
            }
        };
    }
    of_each!(Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K)
}
