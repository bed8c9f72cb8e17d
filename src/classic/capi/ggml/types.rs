//! Element types.

use crate::classic::capi::prelude::*;
use crate::classic::traits::traits;

/// A type's name, sizes and row functions. They are portable and plain: graphs use faster kernels.
#[export]
pub fn ggml_internal_get_type_traits(r#type: ggml_type) -> ggml_type_traits_t {
    traits(r#type)
}

/// A type's name, such as "q4_K".
#[export(instead)]
pub fn ggml_type_name(r#type: ggml_type) -> *const c_char {
    traits(r#type).type_name
}

/// Elements in one block: 1 for plain numbers, 0 for a retired or unknown type.
#[export(instead)]
pub fn ggml_blck_size(r#type: ggml_type) -> c_int {
    traits(r#type).blck_size
}

/// Bytes in one block, or 0 for a retired or unknown type.
#[export(instead)]
pub fn ggml_type_size(r#type: ggml_type) -> usize {
    traits(r#type).type_size
}

/// Whether a type stores its elements in blocks.
#[export(instead)]
pub fn ggml_is_quantized(r#type: ggml_type) -> bool {
    traits(r#type).is_quantized
}

/// Bytes that hold `ne` elements, which should be whole blocks.
#[export(instead)]
pub fn ggml_row_size(r#type: ggml_type, ne: i64) -> usize {
    (i128::from(ne) * traits(r#type).type_size as i128 / i128::from(traits(r#type).blck_size.max(1))) as usize
}

/// Bytes per element.
#[cfg(not(tensor_rank))]
#[export(instead)]
pub fn ggml_type_sizef(r#type: ggml_type) -> f64 {
    traits(r#type).type_size as f64 / f64::from(traits(r#type).blck_size)
}

/// Bytes per element.
#[cfg(tensor_rank)]
#[export(instead)]
pub fn ggml_type_sizef(r#type: ggml_type) -> f32 {
    traits(r#type).type_size as f32 / traits(r#type).blck_size as f32
}

/// The bytes of `nrows_split` of a tensor's rows.
#[export]
pub fn ggml_nbytes_split(tensor: ConstTensor, nrows_split: c_int) -> usize {
    tensor.ty().row_bytes(tensor.dim(0) as usize) * nrows_split as usize
}
