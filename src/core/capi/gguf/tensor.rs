//! A file's tensors.

use super::id_or_missing;
use crate::core::capi::prelude::*;
use crate::core::gguf::gguf_context;

/// The number of tensors.
#[export]
pub fn gguf_get_n_tensors(ctx: &gguf_context) -> Count {
    ctx.header.tensors().len() as i64
}

/// A tensor's index, or -1.
#[export]
pub fn gguf_find_tensor(ctx: &gguf_context, name: Text) -> Count {
    id_or_missing(ctx.header.tensors().get_index_of(name.to_bytes()))
}

/// Where a tensor's data starts, counted from `gguf_get_data_offset`.
#[export]
pub fn gguf_get_tensor_offset(ctx: &gguf_context, tensor_id: Count) -> usize {
    ctx.tensor(tensor_id).1.offset() as usize
}

/// A tensor's name, which lasts as long as `ctx`.
#[export]
pub fn gguf_get_tensor_name(ctx: &gguf_context, tensor_id: Count) -> Text<'_> {
    ctx.tensor(tensor_id).0.as_c_str()
}

/// A tensor's `GGML_MAX_DIMS` lengths, with 1 for unused dimensions. The pointer lasts until a tensor is added.
#[export]
pub fn gguf_get_tensor_ne(ctx: &gguf_context, tensor_id: Count) -> *const i64 {
    ctx.tensor(tensor_id).1.shape().as_ptr().cast()
}

/// A tensor's element type.
#[export]
pub fn gguf_get_tensor_type(ctx: &gguf_context, tensor_id: Count) -> Type {
    ctx.tensor(tensor_id).1.ty()
}

/// The bytes of a tensor's data, without padding.
#[export]
pub fn gguf_get_tensor_size(ctx: &gguf_context, tensor_id: Count) -> usize {
    ctx.tensor(tensor_id).1.size() as usize
}

/// Adds a tensor, whose name must be new. Its data is not copied: it is read when the file is written.
#[export]
pub fn gguf_add_tensor(ctx: &mut gguf_context, tensor: ConstTensor) {
    ctx.add_tensor(tensor);
}

/// Changes the type that a tensor is said to have, and the offsets of those after it. No data is converted.
#[export]
pub fn gguf_set_tensor_type(ctx: &mut gguf_context, name: Text, r#type: Type) {
    ctx.set_tensor_type(name, r#type);
}

/// Says where in memory a tensor's `gguf_get_tensor_size` bytes will be when the file is written.
#[export]
pub fn gguf_set_tensor_data(ctx: &mut gguf_context, name: Text, data: *const c_void) {
    // SAFETY: that is the caller's contract.
    unsafe { ctx.set_tensor_data(name, data.cast()) }
}
