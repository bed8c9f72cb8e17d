//! The sizes of elements and rows.

use crate::front::capi::prelude::*;

/// Bytes per element.
#[cfg(tensor_rank)]
#[export(instead)]
pub fn ggml_type_sizef(r#type: ggml_type) -> f32 {
    let traits = crate::core::types::traits(r#type);
    traits.type_size as f32 / traits.blck_size as f32
}

/// The bytes of `nrows_split` of a tensor's rows.
#[export]
pub fn ggml_nbytes_split(tensor: ConstTensor, nrows_split: c_int) -> usize {
    tensor.ty().row_bytes(tensor.dim(0) as usize) * nrows_split as usize
}
