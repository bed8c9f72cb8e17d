//! Arithmetic on elements.

use crate::core::capi::prelude::*;

/// A copy of `a`.
#[export]
pub fn ggml_dup(ctx: Context, a: Tensor, placement: Placement) -> Tensor {
    ctx.map(Op::Dup, a, placement)
}

/// `a + b`, with `b` repeated to the shape of `a`.
#[export]
pub fn ggml_add(ctx: Context, a: Tensor, b: Tensor, placement: Placement) -> Tensor {
    ctx.binary(Op::Add, a, b, placement)
}

/// `a + b` as `type`, for an `a` that is quantised, f16 or bf16.
#[export]
pub fn ggml_add_cast(ctx: Context, a: Tensor, b: Tensor, r#type: Type) -> Tensor {
    ctx.add_cast(a, b, r#type)
}

/// Adds to each row of `a` the row of `b` that `ids` names for it.
#[export]
pub fn ggml_add_id(ctx: Context, a: Tensor, b: Tensor, ids: Tensor) -> Tensor {
    ctx.add_id(a, b, ids)
}

exports! {
    fn each(ctx: Context, a: Tensor, b: Tensor, placement: Placement) -> Tensor;

    /// `a` plus the scalar `b`. Deprecated: `ggml_add` does the same.
    ggml_add1 { ctx.add_scalar(a, b, placement) }
    /// `a - b`, with `b` repeated to the shape of `a`.
    ggml_sub { ctx.binary(Op::Sub, a, b, placement) }
    /// `a * b` element by element, with `b` repeated to the shape of `a`.
    ggml_mul { ctx.binary(Op::Mul, a, b, placement) }
    /// `a / b`, with `b` repeated to the shape of `a`.
    ggml_div { ctx.binary(Op::Div, a, b, placement) }
}

/// `a * s`.
#[export]
pub fn ggml_scale(ctx: Context, a: Tensor, s: f32, placement: Placement) -> Tensor {
    ctx.scale(a, s, 0.0, placement)
}

/// `a * s + b`.
#[export]
pub fn ggml_scale_bias(ctx: Context, a: Tensor, s: f32, b: f32, placement: Placement) -> Tensor {
    ctx.scale(a, s, b, placement)
}

exports! {
    fn each(ctx: Context, a: Tensor, placement: Placement) -> Tensor;

    /// The square of each element.
    ggml_sqr { ctx.map(Op::Sqr, a, placement) }
    /// The square root of each element.
    ggml_sqrt { ctx.map(Op::Sqrt, a, placement) }
    /// The natural logarithm of each element.
    ggml_log { ctx.map(Op::Log, a, placement) }
    /// The sine of each element.
    ggml_sin { ctx.map(Op::Sin, a, placement) }
    /// The cosine of each element.
    ggml_cos { ctx.map(Op::Cos, a, placement) }
    /// e to the power of each element.
    ggml_exp { ctx.unary(UnaryOp::Exp, a, placement) }
    /// `exp(x) - 1` for each element.
    ggml_expm1 { ctx.unary(UnaryOp::Expm1, a, placement) }
    /// The magnitude of each element.
    ggml_abs { ctx.unary(UnaryOp::Abs, a, placement) }
    /// The sign of each element: -1, 0 or 1.
    ggml_sgn { ctx.unary(UnaryOp::Sgn, a, placement) }
    /// `-a`.
    ggml_neg { ctx.unary(UnaryOp::Neg, a, placement) }
    /// Each element rounded down.
    ggml_floor { ctx.unary(UnaryOp::Floor, a, placement) }
    /// Each element rounded up.
    ggml_ceil { ctx.unary(UnaryOp::Ceil, a, placement) }
    /// Each element rounded to the nearest integer, halves away from zero.
    ggml_round { ctx.unary(UnaryOp::Round, a, placement) }
    /// Each element rounded towards zero.
    ggml_trunc { ctx.unary(UnaryOp::Trunc, a, placement) }
}

/// Limits each element to the range from `min` to `max`, writing over `a`.
#[cfg(not(clamp_inplace))]
#[export]
pub fn ggml_clamp(ctx: Context, a: Tensor, min: f32, max: f32) -> Tensor {
    ctx.clamp(a, min, max, Placement::InPlace)
}

/// Limits each element to the range from `min` to `max`.
#[cfg(clamp_inplace)]
#[export]
pub fn ggml_clamp(ctx: Context, a: Tensor, min: f32, max: f32, placement: Placement) -> Tensor {
    ctx.clamp(a, min, max, placement)
}

/// A tensor like `a` with every element `c`.
#[export]
pub fn ggml_fill(ctx: Context, a: Tensor, c: f32, placement: Placement) -> Tensor {
    ctx.fill(a, c, placement)
}

/// An f32 vector from `start` up to but not including `stop`.
#[export]
pub fn ggml_arange(ctx: Context, start: f32, stop: f32, step: f32) -> Tensor {
    ctx.arange(start, stop, step)
}
