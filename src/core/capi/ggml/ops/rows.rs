//! Reducing, normalising and sorting rows.

use crate::core::capi::prelude::*;

exports! {
    fn each(ctx: Context, a: Tensor) -> Tensor;

    /// The sum of all elements.
    ggml_sum { ctx.sum(a) }
    /// The sum of each row.
    ggml_sum_rows { ctx.sum_rows(a) }
    /// The running sums along each row.
    ggml_cumsum { ctx.cumsum(a) }
    /// The mean of each row.
    ggml_mean { ctx.mean(a) }
    /// The index of the largest element in each row of a matrix, as i32.
    ggml_argmax { ctx.argmax(a) }
}

/// The number of places where `a` and `b` are equal, as an i64.
#[export]
pub fn ggml_count_equal(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.count_equal(a, b)
}

/// Gives each row a mean of 0 and a variance of 1.
#[export]
pub fn ggml_norm(ctx: Context, a: Tensor, eps: f32, placement: Placement) -> Tensor {
    ctx.normalize(Op::Norm, a, eps, placement)
}

/// Gives each row a root mean square of 1.
#[export]
pub fn ggml_rms_norm(ctx: Context, a: Tensor, eps: f32, placement: Placement) -> Tensor {
    ctx.normalize(Op::RmsNorm, a, eps, placement)
}

/// The gradient of `ggml_rms_norm`'s input `b`, from the gradient `a` of its output.
/// Before `ggml_soft_max_ext_back` was added, the gradient came last.
#[export]
pub fn ggml_rms_norm_back(ctx: Context, a: Tensor, b: Tensor, eps: f32) -> Tensor {
    let [grad, input] = gradient_first([a, b]);
    ctx.rms_norm_back(grad, input, eps)
}

/// Gives each row a length of 1.
#[export]
pub fn ggml_l2_norm(ctx: Context, a: Tensor, eps: f32, placement: Placement) -> Tensor {
    ctx.normalize(Op::L2Norm, a, eps, placement)
}

/// Splits dimension 2 into groups, and gives each a mean of 0 and a variance of 1.
#[export]
pub fn ggml_group_norm(ctx: Context, a: Tensor, n_groups: c_int, eps: f32, placement: Placement) -> Tensor {
    ctx.group_norm(a, n_groups, eps, placement)
}

/// The i32 indices that sort each row.
#[export]
pub fn ggml_argsort(ctx: Context, a: Tensor, order: SortOrder) -> Tensor {
    ctx.argsort(a, order)
}

/// The i32 indices of the `k` largest elements of each row, largest first.
#[export]
pub fn ggml_argsort_top_k(ctx: Context, a: Tensor, k: c_int) -> Tensor {
    ctx.argsort_top_k(a, k.into())
}

/// The i32 indices of the `k` largest elements of each row, in no particular order.
#[export]
pub fn ggml_top_k(ctx: Context, a: Tensor, k: c_int) -> Tensor {
    ctx.top_k(a, k.into())
}
