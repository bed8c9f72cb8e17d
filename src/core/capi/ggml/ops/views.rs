//! Other shapes for the same data.

use crate::core::capi::prelude::*;

/// A view of the contiguous `a` with the shape of `b`.
#[export]
pub fn ggml_reshape(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.reshape(a, b.shape()).of_rank(b.stated_rank())
}

/// A view of the contiguous `a` as a vector.
#[export]
pub fn ggml_reshape_1d(ctx: Context, a: Tensor, ne0: i64) -> Tensor {
    ctx.reshape(a, [ne0, 1, 1, 1]).of_rank(1)
}

/// A view of the contiguous `a` as a matrix.
#[export]
pub fn ggml_reshape_2d(ctx: Context, a: Tensor, ne0: i64, ne1: i64) -> Tensor {
    ctx.reshape(a, [ne0, ne1, 1, 1]).of_rank(2)
}

/// A view of the contiguous `a` with three dimensions.
#[export]
pub fn ggml_reshape_3d(ctx: Context, a: Tensor, ne0: i64, ne1: i64, ne2: i64) -> Tensor {
    ctx.reshape(a, [ne0, ne1, ne2, 1]).of_rank(3)
}

/// A view of the contiguous `a` with four dimensions.
#[export]
pub fn ggml_reshape_4d(ctx: Context, a: Tensor, ne0: i64, ne1: i64, ne2: i64, ne3: i64) -> Tensor {
    ctx.reshape(a, [ne0, ne1, ne2, ne3]).of_rank(4)
}

/// A vector over the data of `a`, from `offset` bytes on.
#[export]
pub fn ggml_view_1d(ctx: Context, a: Tensor, ne0: i64, offset: usize) -> Tensor {
    ctx.view(a, [ne0, 1, 1, 1], &[], offset).of_rank(1)
}

/// A matrix over the data of `a`. The stride and offset are in bytes.
#[export]
pub fn ggml_view_2d(ctx: Context, a: Tensor, ne0: i64, ne1: i64, nb1: usize, offset: usize) -> Tensor {
    ctx.view(a, [ne0, ne1, 1, 1], &[nb1], offset).of_rank(2)
}

/// Three dimensions over the data of `a`. The strides and offset are in bytes.
#[export]
pub fn ggml_view_3d(
    ctx: Context,
    a: Tensor,
    ne0: i64,
    ne1: i64,
    ne2: i64,
    nb1: usize,
    nb2: usize,
    offset: usize,
) -> Tensor {
    ctx.view(a, [ne0, ne1, ne2, 1], &[nb1, nb2], offset).of_rank(3)
}

/// Four dimensions over the data of `a`. The strides and offset are in bytes.
#[export]
pub fn ggml_view_4d(
    ctx: Context,
    a: Tensor,
    ne0: i64,
    ne1: i64,
    ne2: i64,
    ne3: i64,
    nb1: usize,
    nb2: usize,
    nb3: usize,
    offset: usize,
) -> Tensor {
    ctx.view(a, [ne0, ne1, ne2, ne3], &[nb1, nb2, nb3], offset).of_rank(4)
}

/// A view in which dimension 0 of `a` becomes dimension `axis0`, and so on.
#[export]
pub fn ggml_permute(ctx: Context, a: Tensor, axis0: c_int, axis1: c_int, axis2: c_int, axis3: c_int) -> Tensor {
    ctx.permute(a, [axis0, axis1, axis2, axis3])
}

/// A view with dimensions 0 and 1 swapped.
#[export]
pub fn ggml_transpose(ctx: Context, a: Tensor) -> Tensor {
    ctx.transpose(a)
}
