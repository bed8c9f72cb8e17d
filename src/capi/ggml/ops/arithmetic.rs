//! Arithmetic on elements.

use crate::capi::prelude::*;

/// A copy of `a`.
#[export]
pub fn ggml_dup(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Dup, a, Placement::New)
}

/// `ggml_dup`, writing over `a`.
#[export]
pub fn ggml_dup_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Dup, a, Placement::InPlace)
}

/// `a + b`, with `b` repeated to the shape of `a`.
#[export]
pub fn ggml_add(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Add, a, b, Placement::New)
}

/// `ggml_add`, writing over `a`.
#[export]
pub fn ggml_add_inplace(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Add, a, b, Placement::InPlace)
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

/// `a` plus the scalar `b`. Deprecated: `ggml_add` does the same.
#[export]
pub fn ggml_add1(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.add_scalar(a, b, Placement::New)
}

/// `ggml_add1`, writing over `a`.
#[export]
pub fn ggml_add1_inplace(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.add_scalar(a, b, Placement::InPlace)
}

/// `a - b`, with `b` repeated to the shape of `a`.
#[export]
pub fn ggml_sub(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Sub, a, b, Placement::New)
}

/// `ggml_sub`, writing over `a`.
#[export]
pub fn ggml_sub_inplace(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Sub, a, b, Placement::InPlace)
}

/// `a * b` element by element, with `b` repeated to the shape of `a`.
#[export]
pub fn ggml_mul(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Mul, a, b, Placement::New)
}

/// `ggml_mul`, writing over `a`.
#[export]
pub fn ggml_mul_inplace(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Mul, a, b, Placement::InPlace)
}

/// `a / b`, with `b` repeated to the shape of `a`.
#[export]
pub fn ggml_div(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Div, a, b, Placement::New)
}

/// `ggml_div`, writing over `a`.
#[export]
pub fn ggml_div_inplace(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.binary(Op::Div, a, b, Placement::InPlace)
}

/// `a * s`.
#[export]
pub fn ggml_scale(ctx: Context, a: Tensor, s: f32) -> Tensor {
    ctx.scale(a, s, 0.0, Placement::New)
}

/// `ggml_scale`, writing over `a`.
#[export]
pub fn ggml_scale_inplace(ctx: Context, a: Tensor, s: f32) -> Tensor {
    ctx.scale(a, s, 0.0, Placement::InPlace)
}

/// `a * s + b`.
#[export]
pub fn ggml_scale_bias(ctx: Context, a: Tensor, s: f32, b: f32) -> Tensor {
    ctx.scale(a, s, b, Placement::New)
}

/// `ggml_scale_bias`, writing over `a`.
#[export]
pub fn ggml_scale_bias_inplace(ctx: Context, a: Tensor, s: f32, b: f32) -> Tensor {
    ctx.scale(a, s, b, Placement::InPlace)
}

/// The square of each element.
#[export]
pub fn ggml_sqr(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Sqr, a, Placement::New)
}

/// `ggml_sqr`, writing over `a`.
#[export]
pub fn ggml_sqr_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Sqr, a, Placement::InPlace)
}

/// The square root of each element.
#[export]
pub fn ggml_sqrt(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Sqrt, a, Placement::New)
}

/// `ggml_sqrt`, writing over `a`.
#[export]
pub fn ggml_sqrt_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Sqrt, a, Placement::InPlace)
}

/// The natural logarithm of each element.
#[export]
pub fn ggml_log(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Log, a, Placement::New)
}

/// `ggml_log`, writing over `a`.
#[export]
pub fn ggml_log_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Log, a, Placement::InPlace)
}

/// The sine of each element.
#[export]
pub fn ggml_sin(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Sin, a, Placement::New)
}

/// `ggml_sin`, writing over `a`.
#[export]
pub fn ggml_sin_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Sin, a, Placement::InPlace)
}

/// The cosine of each element.
#[export]
pub fn ggml_cos(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Cos, a, Placement::New)
}

/// `ggml_cos`, writing over `a`.
#[export]
pub fn ggml_cos_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.map(Op::Cos, a, Placement::InPlace)
}

/// e to the power of each element.
#[export]
pub fn ggml_exp(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Exp, a, Placement::New)
}

/// `ggml_exp`, writing over `a`.
#[export]
pub fn ggml_exp_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Exp, a, Placement::InPlace)
}

/// `exp(x) - 1` for each element.
#[export]
pub fn ggml_expm1(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Expm1, a, Placement::New)
}

/// `ggml_expm1`, writing over `a`.
#[export]
pub fn ggml_expm1_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Expm1, a, Placement::InPlace)
}

/// The magnitude of each element.
#[export]
pub fn ggml_abs(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Abs, a, Placement::New)
}

/// `ggml_abs`, writing over `a`.
#[export]
pub fn ggml_abs_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Abs, a, Placement::InPlace)
}

/// The sign of each element: -1, 0 or 1.
#[export]
pub fn ggml_sgn(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Sgn, a, Placement::New)
}

/// `ggml_sgn`, writing over `a`.
#[export]
pub fn ggml_sgn_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Sgn, a, Placement::InPlace)
}

/// `-a`.
#[export]
pub fn ggml_neg(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Neg, a, Placement::New)
}

/// `ggml_neg`, writing over `a`.
#[export]
pub fn ggml_neg_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Neg, a, Placement::InPlace)
}

/// Each element rounded down.
#[export]
pub fn ggml_floor(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Floor, a, Placement::New)
}

/// `ggml_floor`, writing over `a`.
#[export]
pub fn ggml_floor_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Floor, a, Placement::InPlace)
}

/// Each element rounded up.
#[export]
pub fn ggml_ceil(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Ceil, a, Placement::New)
}

/// `ggml_ceil`, writing over `a`.
#[export]
pub fn ggml_ceil_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Ceil, a, Placement::InPlace)
}

/// Each element rounded to the nearest integer, halves away from zero.
#[export]
pub fn ggml_round(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Round, a, Placement::New)
}

/// `ggml_round`, writing over `a`.
#[export]
pub fn ggml_round_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Round, a, Placement::InPlace)
}

/// Each element rounded towards zero.
#[export]
pub fn ggml_trunc(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Trunc, a, Placement::New)
}

/// `ggml_trunc`, writing over `a`.
#[export]
pub fn ggml_trunc_inplace(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Trunc, a, Placement::InPlace)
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
pub fn ggml_clamp(ctx: Context, a: Tensor, min: f32, max: f32) -> Tensor {
    ctx.clamp(a, min, max, Placement::New)
}

/// `ggml_clamp`, writing over `a`.
#[export]
pub fn ggml_clamp_inplace(ctx: Context, a: Tensor, min: f32, max: f32) -> Tensor {
    ctx.clamp(a, min, max, Placement::InPlace)
}

/// A tensor like `a` with every element `c`.
#[export]
pub fn ggml_fill(ctx: Context, a: Tensor, c: f32) -> Tensor {
    ctx.fill(a, c, Placement::New)
}

/// `ggml_fill`, writing over `a`.
#[export]
pub fn ggml_fill_inplace(ctx: Context, a: Tensor, c: f32) -> Tensor {
    ctx.fill(a, c, Placement::InPlace)
}

/// An f32 vector from `start` up to but not including `stop`.
#[export]
pub fn ggml_arange(ctx: Context, start: f32, stop: f32, step: f32) -> Tensor {
    ctx.arange(start, stop, step)
}
