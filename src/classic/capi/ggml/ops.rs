//! The op builders. In convolutions `a` is the kernel and `b` the input; `s`, `p` and `d` are strides, padding and dilation.

use crate::classic::capi::prelude::*;
use crate::classic::graph::params;
use crate::core::graph::builders::Window;

/// Adds up the tiles of `a` that have the shape of `b`. Gives `a` itself if there is nothing to add, and no gradient.
#[export(instead)]
pub fn ggml_repeat_back(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    if a.same_shape(b) && a.grad().is_none() { a } else { ctx.repeat_back(a, b).of_rank(b.stated_rank()) }
}

/// `a + b` as another type. The rows of `b` repeat.
#[export(instead)]
pub fn ggml_add_cast(ctx: Context, a: Tensor, b: Tensor, r#type: Type) -> Tensor {
    ctx.add_as(a, b, r#type)
}

/// Joins `a` and `b` along the third dimension.
#[export(instead)]
pub fn ggml_concat(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.concat_planes(a, b)
}

/// `x` where it is positive, and a tenth of it elsewhere.
#[export]
pub fn ggml_leaky(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Leaky, a, Placement::New)
}

/// Normalises each of `n_groups` groups of planes.
#[export(instead)]
pub fn ggml_group_norm(ctx: Context, a: Tensor, n_groups: c_int, placement: Placement) -> Tensor {
    ctx.group_norm(a, n_groups, 0.0, placement)
}

/// Multiplies each row of `b` by the one of `experts` that column `id` of its row of `ids` names.
#[export(instead)]
pub fn ggml_mul_mat_id(
    ctx: Context,
    experts: *const *mut ggml_tensor,
    n_as: c_int,
    ids: Tensor,
    id: c_int,
    b: Tensor,
) -> Tensor {
    // SAFETY: the caller passes so many tensors.
    ctx.mul_mat_by_expert(unsafe { tensor_array(experts.cast_mut(), n_as) }, ids, id, b)
}

/// `ggml_cpy`, with no gradient.
#[export]
pub fn ggml_cpy_inplace(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    let result = ctx.copy(a, b);
    result.set_grad(None);
    result
}

/// A view of `a` that stands for a contiguous copy, and moves nothing.
#[export]
pub fn ggml_cont_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Cont, a, Placement::InPlace).name_after(a, " (cont)")
}

/// The softmax of each row.
#[export(instead)]
pub fn ggml_soft_max(ctx: Context, a: Tensor, placement: Placement) -> Tensor {
    ctx.masked_soft_max(a, None, 1.0, placement)
}

/// The softmax of each row of `a * scale + mask`. The mask is NULL, or a matrix whose rows repeat.
#[export(instead)]
pub fn ggml_soft_max_ext(ctx: Context, a: Tensor, mask: Option<Tensor>, scale: f32) -> Tensor {
    ctx.masked_soft_max(a, mask, scale, Placement::New)
}

/// Adds to each score its column times its head's slope, writing over `a`.
#[export]
pub fn ggml_alibi(ctx: Context, a: Tensor, n_past: c_int, n_head: c_int, bias_max: f32) -> Tensor {
    ctx.alibi(a, n_past, n_head, bias_max)
}

/// Repeats each element `scale_factor` times along the first two dimensions.
#[export(instead)]
pub fn ggml_upscale(ctx: Context, a: Tensor, scale_factor: c_int) -> Tensor {
    let result = ctx.upscale(a, scale_factor.into(), 0);
    result.update_params(|params: &mut params::Upscale| params.factor = scale_factor);
    result
}

/// A row of f16 for each place of the kernel, with what it covers there.
#[export(instead)]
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
) -> Tensor {
    ctx.im2col(a, b, Window { stride: [s0, s1], padding: [p0, p1], dilation: [d0, d1] }, is_2d, Type::F16)
}

/// Convolves signals.
#[export(instead)]
pub fn ggml_conv_1d(ctx: Context, a: Tensor, b: Tensor, s0: c_int, p0: c_int, d0: c_int) -> Tensor {
    ctx.convolve(a, b, Window { stride: [s0], padding: [p0], dilation: [d0] })
}

/// `ggml_conv_1d`, padded by half the kernel.
#[export(instead)]
pub fn ggml_conv_1d_ph(ctx: Context, a: Tensor, b: Tensor, s: c_int, d: c_int) -> Tensor {
    ctx.convolve(a, b, Window::half_padded(a, [s], [d]))
}

/// Convolves images.
#[export(instead)]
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
    ctx.convolve(a, b, Window { stride: [s0, s1], padding: [p0, p1], dilation: [d0, d1] })
}

/// `ggml_conv_2d` with the kernel's size as its stride, and no padding.
#[export(instead)]
pub fn ggml_conv_2d_sk_p0(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.convolve(a, b, Window { stride: [a.dim(0) as c_int, a.dim(1) as c_int], padding: [0; 2], dilation: [1; 2] })
}

/// `ggml_conv_2d` with a stride of 1, padded by half the kernel.
#[export(instead)]
pub fn ggml_conv_2d_s1_ph(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.convolve(a, b, Window::half_padded(a, [1; 2], [1; 2]))
}
