//! The table behind `ggml_internal_get_type_traits`.

use super::abi::*;
use super::quantize::{from_float, known, vec_dot};
use crate::core::types::{self, dot_type};

/// Callers take a NULL function to mean "skip this type", so the same ones are NULL as in ggml.
fn with_functions<const ID: u32>(sizes: ggml_type_traits_t) -> ggml_type_traits_t {
    let ty = known(ID);
    let is_for_activations = matches!(ty, Type::Q8_1 | Type::Q8_K);
    let encoder: ggml_from_float_t = (ty != Type::F32 && !ty.needs_importance()).then_some(from_float::<ID>);
    ggml_type_traits_t {
        from_float: encoder,
        from_float_reference: encoder.filter(|_| ty != Type::Q8_K),
        vec_dot: (!is_for_activations).then_some(vec_dot::<ID>),
        vec_dot_type: if ty == Type::Q8_K { GGML_TYPE_F32 } else { dot_type(ty).into_c() },
        ..sizes
    }
}

/// A retired or unknown type has sizes of zero.
pub fn traits(raw: ggml_type) -> ggml_type_traits_t {
    let ggml_type_traits { type_name, blck_size, type_size, is_quantized, to_float, .. } = *types::traits(raw);
    let blck_size = blck_size as c_int;
    let sizes = ggml_type_traits_t { type_name, blck_size, type_size, is_quantized, to_float, ..Default::default() };
    macro_rules! of_each {
        ($($ty:ident)*) => {
            match raw.named() {
                $(Some(Type::$ty) => with_functions::<{ Type::$ty.id() }>(sizes),)*
                Some(_) => sizes,
                None => ggml_type_traits_t { vec_dot_type: GGML_TYPE_COUNT, ..sizes },
            }
        };
    }
    of_each!(F32 F16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS)
}
