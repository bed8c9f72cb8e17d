//! Convolutions. `a` is the kernel and `b` the input; `s`, `p` and `d` are strides, padding and dilation.

use crate::core::capi::prelude::*;
use crate::core::graph::builders::Window;

/// A row for each place that the kernel `a` takes on `b`, with the elements under it.
///
/// `s`, `p` and `d` are the stride, padding and dilation along each dimension, here and in the convolutions.
#[export]
pub fn ggml_im2col(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    s0: c_int,
    s1: c_int,
    p0: c_int,
    p1: c_int,
    d0: c_int,
    d1: c_int,
    is_2d: bool,
    dst_type: Type,
) -> Tensor {
    ctx.im2col(a, b, Window { stride: [s0, s1], padding: [p0, p1], dilation: [d0, d1] }, is_2d, dst_type)
}

/// The gradient of `ggml_im2col`'s input, whose four lengths are `ne`, from the output's gradient `a` and kernel `b`.
#[export]
pub fn ggml_im2col_back(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    ne: *mut i64,
    s0: c_int,
    s1: c_int,
    p0: c_int,
    p1: c_int,
    d0: c_int,
    d1: c_int,
    is_2d: bool,
) -> Tensor {
    // SAFETY: the caller gives four lengths.
    let shape = unsafe { argument::<_, &[i64; 4]>(ne.cast_const().cast(), "the shape for IM2COL_BACK") };
    let [grad, kernel] = gradient_first([a, b]);
    ctx.im2col_back(grad, kernel, *shape, Window { stride: [s0, s1], padding: [p0, p1], dilation: [d0, d1] }, is_2d)
}

/// `ggml_im2col` for volumes. Dimension 3 of both operands holds `ic` channels at a time.
#[export]
pub fn ggml_im2col_3d(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    ic: i64,
    s0: c_int,
    s1: c_int,
    s2: c_int,
    p0: c_int,
    p1: c_int,
    p2: c_int,
    d0: c_int,
    d1: c_int,
    d2: c_int,
    dst_type: Type,
) -> Tensor {
    ctx.im2col_3d(a, b, ic, Window { stride: [s0, s1, s2], padding: [p0, p1, p2], dilation: [d0, d1, d2] }, dst_type)
}

/// Adds overlapping columns into a signal: [kernel * oc, steps] gives [length, oc].
#[export]
pub fn ggml_col2im_1d(ctx: Context, a: Tensor, s0: c_int, oc: c_int, p0: c_int) -> Tensor {
    ctx.col2im_1d(a, s0, oc, p0)
}

/// Convolves `b` [length, channels] with the filters `a` [size, channels, filters].
#[export]
pub fn ggml_conv_1d(ctx: Context, a: Tensor, b: Tensor, s0: c_int, p0: c_int, d0: c_int) -> Tensor {
    ctx.conv_1d(a, b, Window { stride: [s0], padding: [p0], dilation: [d0] })
}

/// `ggml_conv_1d`, padded by half the kernel.
#[export]
pub fn ggml_conv_1d_ph(ctx: Context, a: Tensor, b: Tensor, s: c_int, d: c_int) -> Tensor {
    ctx.conv_1d(a, b, Window::half_padded(a, [s], [d]))
}

/// Convolves each channel of `b` with its own filter in `a` [size, 1, channels].
#[export]
pub fn ggml_conv_1d_dw(ctx: Context, a: Tensor, b: Tensor, s0: c_int, p0: c_int, d0: c_int) -> Tensor {
    ctx.conv_1d_depthwise(a, b, Window { stride: [s0], padding: [p0], dilation: [d0] })
}

/// `ggml_conv_1d_dw`, padded by half the kernel.
#[export]
pub fn ggml_conv_1d_dw_ph(ctx: Context, a: Tensor, b: Tensor, s0: c_int, d0: c_int) -> Tensor {
    ctx.conv_1d_depthwise(a, b, Window::half_padded(a, [s0], [d0]))
}

/// The transposed convolution of `b` with `a` [size, outputs, channels]. `p0` must be 0 and `d0` 1.
#[export]
pub fn ggml_conv_transpose_1d(ctx: Context, a: Tensor, b: Tensor, s0: c_int, p0: c_int, d0: c_int) -> Tensor {
    ctx.conv_transpose_1d(a, b, Window { stride: [s0], padding: [p0], dilation: [d0] })
}

/// Convolves `b` [width, height, channels, batch] with the filters `a` [width, height, channels, filters].
#[export]
pub fn ggml_conv_2d(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    s0: c_int,
    s1: c_int,
    p0: c_int,
    p1: c_int,
    d0: c_int,
    d1: c_int,
) -> Tensor {
    ctx.conv_2d(a, b, Window { stride: [s0, s1], padding: [p0, p1], dilation: [d0, d1] })
}

/// `ggml_conv_2d` in steps of the kernel's size, with no padding.
#[export]
pub fn ggml_conv_2d_sk_p0(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    let stride = [a.dim(0) as c_int, a.dim(1) as c_int];
    ctx.conv_2d(a, b, Window { stride, padding: [0; 2], dilation: [1; 2] })
}

/// `ggml_conv_2d` in steps of 1, padded by half the kernel.
#[export]
pub fn ggml_conv_2d_s1_ph(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.conv_2d(a, b, Window::half_padded(a, [1; 2], [1; 2]))
}

/// `ggml_conv_2d` as one op, which needs no memory for patches.
#[export]
pub fn ggml_conv_2d_direct(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    s0: c_int,
    s1: c_int,
    p0: c_int,
    p1: c_int,
    d0: c_int,
    d1: c_int,
) -> Tensor {
    ctx.conv_2d_direct(a, b, Window { stride: [s0, s1], padding: [p0, p1], dilation: [d0, d1] })
}

/// Convolves each channel of `b` with its own filter in `a` [width, height, 1, channels].
#[export]
pub fn ggml_conv_2d_dw(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    s0: c_int,
    s1: c_int,
    p0: c_int,
    p1: c_int,
    d0: c_int,
    d1: c_int,
) -> Tensor {
    ctx.conv_2d_depthwise(a, b, Window { stride: [s0, s1], padding: [p0, p1], dilation: [d0, d1] })
}

/// `ggml_conv_2d_dw` as one op. If `b` has its channels innermost in memory, so does the result.
#[export]
pub fn ggml_conv_2d_dw_direct(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    stride0: c_int,
    stride1: c_int,
    pad0: c_int,
    pad1: c_int,
    dilation0: c_int,
    dilation1: c_int,
) -> Tensor {
    let window = Window { stride: [stride0, stride1], padding: [pad0, pad1], dilation: [dilation0, dilation1] };
    ctx.conv_2d_depthwise_direct(a, b, window)
}

/// The transposed convolution of `b` with `a` [width, height, outputs, channels], with no padding.
#[export]
pub fn ggml_conv_transpose_2d_p0(ctx: Context, a: Tensor, b: Tensor, stride: c_int) -> Tensor {
    ctx.conv_transpose_2d(a, b, stride)
}

/// Convolves `b` [width, height, depth, ic * batch] with the filters `a` [width, height, depth, ic * filters].
#[cfg(conv_3d_patches)]
#[export]
pub fn ggml_conv_3d(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    ic: i64,
    s0: c_int,
    s1: c_int,
    s2: c_int,
    p0: c_int,
    p1: c_int,
    p2: c_int,
    d0: c_int,
    d1: c_int,
    d2: c_int,
) -> Tensor {
    ctx.conv_3d(a, b, ic, Window { stride: [s0, s1, s2], padding: [p0, p1, p2], dilation: [d0, d1, d2] })
}

/// `ggml_conv_3d` as one op, which needs no memory for patches.
#[export]
pub fn ggml_conv_3d_direct(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    s0: c_int,
    s1: c_int,
    s2: c_int,
    p0: c_int,
    p1: c_int,
    p2: c_int,
    d0: c_int,
    d1: c_int,
    d2: c_int,
    n_channels: c_int,
    n_batch: c_int,
    n_channels_out: c_int,
) -> Tensor {
    let window = Window { stride: [s0, s1, s2], padding: [p0, p1, p2], dilation: [d0, d1, d2] };
    ctx.conv_3d_direct(a, b, window, [n_channels, n_batch, n_channels_out])
}

/// Convolves `b` [width, height, depth, channels * batch] with the filters `a`, as one op.
#[cfg(not(conv_3d_patches))]
#[export]
pub fn ggml_conv_3d(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    s0: c_int,
    s1: c_int,
    s2: c_int,
    p0: c_int,
    p1: c_int,
    p2: c_int,
    d0: c_int,
    d1: c_int,
    d2: c_int,
    n_channels: c_int,
    n_batch: c_int,
    n_channels_out: c_int,
) -> Tensor {
    let window = Window { stride: [s0, s1, s2], padding: [p0, p1, p2], dilation: [d0, d1, d2] };
    ctx.conv_3d_direct(a, b, window, [n_channels, n_batch, n_channels_out])
}
