//! Single elements of tensors that the host can read. Values convert as in a C assignment.

use crate::core::capi::prelude::*;

/// Makes an i32 scalar. Its data lies in the context, whether or not that of other tensors does.
#[export]
pub fn ggml_new_i32(ctx: Context, value: i32) -> Tensor {
    ctx.new_scalar(Type::I32, value.into())
}

/// Makes an f32 scalar. Its data lies in the context, whether or not that of other tensors does.
#[export]
pub fn ggml_new_f32(ctx: Context, value: f32) -> Tensor {
    ctx.new_scalar(Type::F32, value.into())
}

/// Sets every element to an integer. Returns the tensor.
#[export]
pub fn ggml_set_i32(tensor: Tensor, value: i32) -> Tensor {
    tensor.set_elements(value.into())
}

/// Sets every element to a float. Returns the tensor.
#[export]
pub fn ggml_set_f32(tensor: Tensor, value: f32) -> Tensor {
    tensor.set_elements(value.into())
}

/// Element `i`, counting along rows, as an integer.
#[export]
pub fn ggml_get_i32_1d(tensor: ConstTensor, i: c_int) -> i32 {
    tensor.element(tensor.unravel(i.into())) as i32
}

/// Sets element `i`, counting along rows, to an integer.
#[export]
pub fn ggml_set_i32_1d(tensor: ConstTensor, i: c_int, value: i32) {
    tensor.set_element(tensor.unravel(i.into()), value.into());
}

/// The element at these coordinates, as an integer.
#[export]
pub fn ggml_get_i32_nd(tensor: ConstTensor, i0: c_int, i1: c_int, i2: c_int, i3: c_int) -> i32 {
    tensor.element([i0, i1, i2, i3].map(i64::from)) as i32
}

/// Sets the element at these coordinates to an integer.
#[export]
pub fn ggml_set_i32_nd(tensor: ConstTensor, i0: c_int, i1: c_int, i2: c_int, i3: c_int, value: i32) {
    tensor.set_element([i0, i1, i2, i3].map(i64::from), value.into());
}

/// Element `i`, counting along rows, as a float.
#[export]
pub fn ggml_get_f32_1d(tensor: ConstTensor, i: c_int) -> f32 {
    tensor.element(tensor.unravel(i.into())) as f32
}

/// Sets element `i`, counting along rows, to a float.
#[export]
pub fn ggml_set_f32_1d(tensor: ConstTensor, i: c_int, value: f32) {
    tensor.set_element(tensor.unravel(i.into()), value.into());
}

/// The element at these coordinates, as a float.
#[export]
pub fn ggml_get_f32_nd(tensor: ConstTensor, i0: c_int, i1: c_int, i2: c_int, i3: c_int) -> f32 {
    tensor.element([i0, i1, i2, i3].map(i64::from)) as f32
}

/// Sets the element at these coordinates to a float.
#[export]
pub fn ggml_set_f32_nd(tensor: ConstTensor, i0: c_int, i1: c_int, i2: c_int, i3: c_int, value: f32) {
    tensor.set_element([i0, i1, i2, i3].map(i64::from), value.into());
}
