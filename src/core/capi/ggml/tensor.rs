//! Making, naming and marking tensors.

use crate::core::capi::prelude::*;
use crate::core::report::require;

/// Makes a tensor with the `n_dims` lengths in `ne`, innermost first.
#[export]
pub fn ggml_new_tensor(ctx: Context, r#type: Type, n_dims: c_int, ne: *const i64) -> Tensor {
    require!((1..=GGML_MAX_DIMS as c_int).contains(&n_dims), "a tensor cannot have {n_dims} dimensions");
    // SAFETY: the caller gives that many lengths.
    let lengths = unsafe { array_argument(ne, n_dims, "the shape of a new tensor") };
    ctx.new_tensor(r#type, std::array::from_fn(|dim| lengths.get(dim).copied().unwrap_or(1))).of_rank(n_dims)
}

/// Makes a vector.
#[export]
pub fn ggml_new_tensor_1d(ctx: Context, r#type: Type, ne0: i64) -> Tensor {
    ctx.new_tensor(r#type, [ne0, 1, 1, 1]).of_rank(1)
}

/// Makes a matrix of `ne1` rows of `ne0` elements.
#[export]
pub fn ggml_new_tensor_2d(ctx: Context, r#type: Type, ne0: i64, ne1: i64) -> Tensor {
    ctx.new_tensor(r#type, [ne0, ne1, 1, 1]).of_rank(2)
}

/// Makes a tensor of three dimensions, innermost first.
#[export]
pub fn ggml_new_tensor_3d(ctx: Context, r#type: Type, ne0: i64, ne1: i64, ne2: i64) -> Tensor {
    ctx.new_tensor(r#type, [ne0, ne1, ne2, 1]).of_rank(3)
}

/// Makes a tensor of four dimensions, innermost first.
#[export]
pub fn ggml_new_tensor_4d(ctx: Context, r#type: Type, ne0: i64, ne1: i64, ne2: i64, ne3: i64) -> Tensor {
    ctx.new_tensor(r#type, [ne0, ne1, ne2, ne3]).of_rank(4)
}

/// Makes a contiguous tensor of the type and shape of `src`. No data is copied.
#[export]
pub fn ggml_dup_tensor(ctx: Context, src: ConstTensor) -> Tensor {
    ctx.new_tensor_like(src)
}

/// Makes a tensor that shares the data and layout of `src`, and has no op.
#[export]
pub fn ggml_view_tensor(ctx: Context, src: Tensor) -> Tensor {
    ctx.alias(src)
}

/// The address of a tensor's first element. The host cannot read it in every buffer.
#[export]
pub fn ggml_get_data(tensor: ConstTensor) -> *mut c_void {
    tensor.data().cast()
}

/// `ggml_get_data` for an f32 tensor.
#[export]
pub fn ggml_get_data_f32(tensor: ConstTensor) -> *mut f32 {
    tensor.data().cast()
}

/// Sets all of a tensor's bytes to 0, wherever it lies.
#[export]
pub fn ggml_set_zero(tensor: Tensor) -> Tensor {
    tensor.set_zero();
    tensor
}

/// A tensor's name, which lies in the tensor.
#[export]
pub fn ggml_get_name(tensor: ConstTensor) -> *const c_char {
    tensor.as_ptr().wrapping_byte_add(std::mem::offset_of!(ggml_tensor, name)).cast()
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

/// Marks a tensor that is filled before a graph runs, so that the allocator keeps it free until then.
#[export]
pub fn ggml_set_input(tensor: Tensor) {
    tensor.set_flag(TensorFlag::Input);
}

/// Marks a tensor that is read after a graph runs, so that the allocator never reuses its data.
#[export]
pub fn ggml_set_output(tensor: Tensor) {
    tensor.mark_output();
}

/// Marks a tensor that training changes.
#[export]
pub fn ggml_set_param(#[cfg(set_param_context)] _ctx: *mut ggml_context, tensor: Tensor) {
    require!(
        cfg!(set_param_context) || !tensor.is_computed(),
        "{tensor} is computed, so it cannot be a trainable parameter"
    );
    tensor.set_flag(TensorFlag::Param);
}

/// Marks the f32 scalar that training minimises. Several losses add up.
#[export]
pub fn ggml_set_loss(tensor: Tensor) {
    tensor.mark_loss();
}
