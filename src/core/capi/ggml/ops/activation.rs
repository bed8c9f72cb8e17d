//! Activation functions and gated linear units.

use crate::core::capi::prelude::*;

/// Applies a unary function to each element.
#[export]
pub fn ggml_unary(ctx: Context, a: Tensor, op: UnaryOp, placement: Placement) -> Tensor {
    ctx.unary(op, a, placement)
}

exports! {
    fn each(ctx: Context, a: Tensor, placement: Placement) -> Tensor;

    /// 1 for each positive element, and 0 for the others.
    ggml_step { ctx.unary(UnaryOp::Step, a, placement) }
    /// The hyperbolic tangent of each element.
    ggml_tanh { ctx.unary(UnaryOp::Tanh, a, placement) }
    /// `x` if it is positive, and otherwise `exp(x) - 1`.
    ggml_elu { ctx.unary(UnaryOp::Elu, a, placement) }
    /// `max(x, 0)`.
    ggml_relu { ctx.unary(UnaryOp::Relu, a, placement) }
}

/// `x` if it is positive, and otherwise `x * negative_slope`.
#[export]
pub fn ggml_leaky_relu(ctx: Context, a: Tensor, negative_slope: f32, inplace: bool) -> Tensor {
    ctx.leaky_relu(a, negative_slope, Placement::in_place_if(inplace))
}

exports! {
    fn each(ctx: Context, a: Tensor, placement: Placement) -> Tensor;

    /// `1 / (1 + exp(-x))`.
    ggml_sigmoid { ctx.unary(UnaryOp::Sigmoid, a, placement) }
    /// `log(1 + exp(x))`.
    ggml_softplus { ctx.unary(UnaryOp::Softplus, a, placement) }
    /// GELU, approximated with tanh.
    ggml_gelu { ctx.unary(UnaryOp::Gelu, a, placement) }
    /// GELU, computed with erf.
    ggml_gelu_erf { ctx.unary(UnaryOp::GeluErf, a, placement) }
    /// GELU, approximated with a sigmoid.
    ggml_gelu_quick { ctx.unary(UnaryOp::GeluQuick, a, placement) }
    /// `x * sigmoid(x)`.
    ggml_silu { ctx.unary(UnaryOp::Silu, a, placement) }
}

/// The gradient of SiLU's input `b`, from the gradient `a` of its output.
/// Before `ggml_soft_max_ext_back` was added, the gradient came last.
#[export]
pub fn ggml_silu_back(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    let [grad, input] = gradient_first([a, b]);
    ctx.silu_back(grad, input)
}

/// The gradient of a sigmoid's input `b`, from its output's gradient `a`.
#[export]
pub fn ggml_sigmoid_back(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.sigmoid_back(a, b)
}

/// `x * hardsigmoid(x)`.
#[export]
pub fn ggml_hardswish(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Hardswish, a, Placement::New)
}

/// `(x + 3) / 6`, limited to the range from 0 to 1.
#[export]
pub fn ggml_hardsigmoid(ctx: Context, a: Tensor) -> Tensor {
    ctx.unary(UnaryOp::Hardsigmoid, a, Placement::New)
}

/// xIELU. The alphas are as trained, before softplus.
#[export]
pub fn ggml_xielu(ctx: Context, a: Tensor, alpha_n: f32, alpha_p: f32, beta: f32, eps: f32) -> Tensor {
    ctx.xielu(a, alpha_n, alpha_p, beta, eps)
}

/// Activates the first half of each row and multiplies it by the second, or the other way round if `swapped`.
#[export]
pub fn ggml_glu(ctx: Context, a: Tensor, op: GluOp, swapped: bool) -> Tensor {
    ctx.glu(op, a, None, swapped)
}

/// Activates `a` and multiplies it by `b`.
#[export]
pub fn ggml_glu_split(ctx: Context, a: Tensor, b: Option<Tensor>, op: GluOp) -> Tensor {
    ctx.glu(op, a, b, false)
}

/// `ggml_glu` with ReLU.
#[export]
pub fn ggml_reglu(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::Reglu, a, None, false)
}

/// `ggml_reglu` with the halves swapped.
#[export]
pub fn ggml_reglu_swapped(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::Reglu, a, None, true)
}

/// `ggml_glu_split` with ReLU.
#[export]
pub fn ggml_reglu_split(ctx: Context, a: Tensor, b: Option<Tensor>) -> Tensor {
    ctx.glu(GluOp::Reglu, a, b, false)
}

/// `ggml_glu` with GELU.
#[export]
pub fn ggml_geglu(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::Geglu, a, None, false)
}

/// `ggml_geglu` with the halves swapped.
#[export]
pub fn ggml_geglu_swapped(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::Geglu, a, None, true)
}

/// `ggml_glu_split` with GELU.
#[export]
pub fn ggml_geglu_split(ctx: Context, a: Tensor, b: Option<Tensor>) -> Tensor {
    ctx.glu(GluOp::Geglu, a, b, false)
}

/// `ggml_glu` with SiLU.
#[export]
pub fn ggml_swiglu(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::Swiglu, a, None, false)
}

/// `ggml_swiglu` with the halves swapped.
#[export]
pub fn ggml_swiglu_swapped(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::Swiglu, a, None, true)
}

/// `ggml_glu_split` with SiLU.
#[export]
pub fn ggml_swiglu_split(ctx: Context, a: Tensor, b: Option<Tensor>) -> Tensor {
    ctx.glu(GluOp::Swiglu, a, b, false)
}

/// `ggml_glu` with the erf form of GELU.
#[export]
pub fn ggml_geglu_erf(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::GegluErf, a, None, false)
}

/// `ggml_geglu_erf` with the halves swapped.
#[export]
pub fn ggml_geglu_erf_swapped(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::GegluErf, a, None, true)
}

/// `ggml_glu_split` with the erf form of GELU.
#[export]
pub fn ggml_geglu_erf_split(ctx: Context, a: Tensor, b: Option<Tensor>) -> Tensor {
    ctx.glu(GluOp::GegluErf, a, b, false)
}

/// `ggml_glu` with the sigmoid form of GELU.
#[export]
pub fn ggml_geglu_quick(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::GegluQuick, a, None, false)
}

/// `ggml_geglu_quick` with the halves swapped.
#[export]
pub fn ggml_geglu_quick_swapped(ctx: Context, a: Tensor) -> Tensor {
    ctx.glu(GluOp::GegluQuick, a, None, true)
}

/// `ggml_glu_split` with the sigmoid form of GELU.
#[export]
pub fn ggml_geglu_quick_split(ctx: Context, a: Tensor, b: Option<Tensor>) -> Tensor {
    ctx.glu(GluOp::GegluQuick, a, b, false)
}

/// The SwiGLU of gpt-oss, which clamps both operands to `limit` and scales the sigmoid's input by `alpha`.
#[export]
pub fn ggml_swiglu_oai(ctx: Context, a: Tensor, b: Option<Tensor>, alpha: f32, limit: f32) -> Tensor {
    ctx.limited_glu(GluOp::SwigluOai, a, b, alpha, limit)
}

/// SwiGLU with `a` held below `limit`, and the size of `b` held to it.
#[export]
pub fn ggml_swiglu_clamp(ctx: Context, a: Tensor, b: Option<Tensor>, limit: f32) -> Tensor {
    ctx.limited_glu(GluOp::SwigluClamp, a, b, 0.0, limit)
}
