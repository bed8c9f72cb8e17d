//! The table behind `ggml_internal_get_type_traits`.

use super::abi::*;
use super::quantize::{WIDE_BLOCK_BYTES, dot_wide, encode_wide};
use crate::types::{dot_type, rows};

fn known(id: u32) -> Type {
    Type::from_id(id).expect("only known types have functions")
}

/// # Safety
/// Here and below, each pointer covers the stated number of elements.
pub unsafe extern "C-unwind" fn to_float<const ID: u32>(x: *const c_void, y: *mut f32, k: c_int) {
    // SAFETY: the caller's promise.
    unsafe { rows::decode(known(ID), x, y, k.into()) }
}

pub unsafe extern "C-unwind" fn from_float<const ID: u32>(x: *const f32, y: *mut c_void, k: c_int) {
    // SAFETY: the caller's promise.
    unsafe { if known(ID) == Type::Q8_1 { encode_wide(x, y, k) } else { rows::encode(known(ID), x, y, k.into()) } }
}

pub unsafe extern "C-unwind" fn vec_dot<const ID: u32>(n: c_int, s: *mut f32, x: *const c_void, y: *const c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        s.write(match dot_type(known(ID)) {
            Type::Q8_1 => dot_wide(known(ID), x, y, n),
            other => rows::dot((known(ID), x), (other, y), n.into()),
        })
    }
}

/// Callers take a NULL function to mean "skip this type", so the same ones are NULL as in ggml.
fn entry<const ID: u32>() -> ggml_type_traits_t {
    let ty = known(ID);
    let is_for_activations = matches!(ty, Type::Q8_1 | Type::Q8_K);
    let encoder: ggml_from_float_t = (ty != Type::F32 && !ty.needs_importance()).then_some(from_float::<ID>);
    ggml_type_traits_t {
        to_float: (ty != Type::F32 && !is_for_activations).then_some(to_float::<ID>),
        from_float: encoder,
        from_float_reference: encoder.filter(|_| ty != Type::Q8_K),
        vec_dot: (!is_for_activations).then_some(vec_dot::<ID>),
        vec_dot_type: if ty == Type::Q8_K { GGML_TYPE_F32 } else { dot_type(ty).into_c() },
        ..sizes(ty)
    }
}

fn sizes(ty: Type) -> ggml_type_traits_t {
    ggml_type_traits_t {
        type_name: ty.name().as_ptr(),
        blck_size: ty.block_len() as c_int,
        type_size: if ty == Type::Q8_1 { WIDE_BLOCK_BYTES } else { ty.block_bytes() },
        is_quantized: ty.is_quantized(),
        ..Default::default()
    }
}

/// A retired or unknown type has sizes of zero.
pub fn traits(raw: ggml_type) -> ggml_type_traits_t {
    macro_rules! with_functions {
        ($($ty:ident)*) => {
            match raw.checked().or((raw == GGML_TYPE_Q8_1).then_some(Type::Q8_1)) {
                $(Some(Type::$ty) => entry::<{ Type::$ty.id() }>(),)*
                Some(integers) => sizes(integers),
                None => {
                    let type_name = if (0..GGML_TYPE_COUNT.0).contains(&raw.0) { c"DEPRECATED" } else { c"NONE" };
                    ggml_type_traits_t { type_name: type_name.as_ptr(), vec_dot_type: GGML_TYPE_COUNT, ..Default::default() }
                }
            }
        };
    }
    with_functions!(F32 F16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS)
}
