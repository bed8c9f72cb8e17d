//! Element types.

use crate::core::capi::prelude::*;
use crate::core::report::log;
use crate::core::types::{self, rows, traits};

/// A type's name, sizes and row converters. The result lives as long as the library.
#[export]
pub fn ggml_get_type_traits(r#type: ggml_type) -> *const ggml_type_traits {
    traits(r#type)
}

/// Elements in one block: 1 for plain numbers, 0 for a retired or unknown type.
#[export]
pub fn ggml_blck_size(r#type: ggml_type) -> Count {
    traits(r#type).blck_size
}

/// Bytes in one block, or 0 for a retired or unknown type.
#[export]
pub fn ggml_type_size(r#type: ggml_type) -> usize {
    traits(r#type).type_size
}

/// Bytes that hold `ne` elements, which should be whole blocks.
#[export]
pub fn ggml_row_size(r#type: Type, ne: i64) -> usize {
    // Callers also use it for offsets into a block and for negative ones.
    ((i128::from(ne) * r#type.block_bytes() as i128) >> r#type.block_len().trailing_zeros()) as usize
}

/// Bytes per element. Deprecated: `ggml_row_size` is exact.
#[export]
pub fn ggml_type_sizef(r#type: ggml_type) -> f64 {
    traits(r#type).type_size as f64 / traits(r#type).blck_size as f64
}

/// A type's name, such as "q4_K", or "NONE" for a number that is no type.
#[export]
pub fn ggml_type_name(r#type: ggml_type) -> *const c_char {
    traits(r#type).type_name
}

/// Whether a type stores its elements in blocks.
#[export]
pub fn ggml_is_quantized(r#type: ggml_type) -> bool {
    traits(r#type).is_quantized
}

/// The type of most tensors in a file of this kind, or `GGML_TYPE_COUNT` for a kind that names no single type.
#[export]
pub fn ggml_ftype_to_ggml_type(ftype: ggml_ftype) -> ggml_type {
    types::of_file_type(ftype).map_or(GGML_TYPE_COUNT, Type::into_c)
}

/// Whether `data` is whole blocks of a known type, with no infinite or NaN value or scale. Logs what is wrong.
#[export]
pub fn ggml_validate_row_data(r#type: ggml_type, data: *const c_void, nbytes: usize) -> bool {
    let Some(ty) = r#type.checked() else {
        log!(Error, "invalid tensor data: type {} is unknown or retired", r#type.0);
        return false;
    };
    if !nbytes.is_multiple_of(ty.block_bytes()) {
        log!(Error, "invalid tensor data: {nbytes} bytes are not whole {ty} blocks of {}", ty.block_bytes());
        return false;
    }
    // SAFETY: the caller gives the data's size.
    let bad = rggml_quant::first_non_finite(ty, unsafe { rows::input(data.cast(), nbytes) });
    if let Some(index) = bad {
        log!(Error, "invalid tensor data: {ty} block {index} holds an infinity or a NaN");
    }
    bad.is_none()
}
