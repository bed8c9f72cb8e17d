//! Tensors' sizes and elements. An element's index counts through memory, whatever the outer strides are.

use crate::core::graph::TENSOR_OVERHEAD;
use crate::core::graph::packed_layout;
use crate::early::capi::prelude::*;
use crate::early::graph::stated_len;

/// The bytes that a tensor takes from a context apart from its data, with room to align that.
#[export(instead)]
pub fn ggml_tensor_overhead() -> usize {
    TENSOR_OVERHEAD + 16
}

/// The bytes of a tensor's elements, or if that is more, of its outermost strides.
#[export(instead)]
pub fn ggml_nbytes(tensor: ConstTensor) -> usize {
    stated_len(tensor.ty(), tensor.shape(), tensor.strides())
}

/// The greatest `ggml_nbytes` in a context.
#[export(instead)]
pub fn ggml_get_max_tensor_size(ctx: ConstContext) -> usize {
    ctx.tensors().map(|tensor| stated_len(tensor.ty(), tensor.shape(), tensor.strides())).max().unwrap_or(0)
}

/// Whether every stride is that of a new tensor, even along a dimension of length 1.
#[export(instead)]
pub fn ggml_is_contiguous(tensor: ConstTensor) -> bool {
    packed_layout(tensor.ty(), tensor.shape()).is_some_and(|(strides, _)| strides == tensor.strides())
}

/// Makes a tensor that shares the data and layout of `src`, and has no op.
#[export(instead)]
pub fn ggml_view_tensor(ctx: Context, src: ConstTensor) -> Tensor {
    ctx.alias(src)
}

/// Element `i` in memory, as an integer.
#[export(instead)]
pub fn ggml_get_i32_1d(tensor: ConstTensor, i: c_int) -> i32 {
    tensor.element([i.into(), 0, 0, 0]) as i32
}

/// Sets element `i` in memory to an integer.
#[export(instead)]
pub fn ggml_set_i32_1d(tensor: ConstTensor, i: c_int, value: i32) {
    tensor.set_element([i.into(), 0, 0, 0], value.into());
}

/// Element `i` in memory, as a float.
#[export(instead)]
pub fn ggml_get_f32_1d(tensor: ConstTensor, i: c_int) -> f32 {
    tensor.element([i.into(), 0, 0, 0]) as f32
}

/// Sets element `i` in memory to a float.
#[export(instead)]
pub fn ggml_set_f32_1d(tensor: ConstTensor, i: c_int, value: f32) {
    tensor.set_element([i.into(), 0, 0, 0], value.into());
}
