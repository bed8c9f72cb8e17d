//! Making and naming tensors.

use crate::capi::prelude::*;

/// Makes a matrix of `ne1` rows of `ne0` elements.
#[export]
pub fn ggml_new_tensor_2d(ctx: Context, r#type: Type, ne0: i64, ne1: i64) -> Tensor {
    ctx.new_tensor(r#type, [ne0, ne1, 1, 1])
}

/// The bytes from a tensor's first element to the end of its last.
#[export]
pub fn ggml_nbytes(tensor: ConstTensor) -> usize {
    tensor.byte_len()
}

/// Names a tensor. A long name is cut to fit.
#[export]
pub fn ggml_set_name(tensor: Tensor, name: Text) -> Tensor {
    tensor.set_name(&[name.to_bytes()]);
    tensor
}

/// Names a tensor, formatting the name as `printf` does.
#[export_variadic]
pub fn ggml_format_name(tensor: Tensor, fmt: Text) -> Tensor {}
