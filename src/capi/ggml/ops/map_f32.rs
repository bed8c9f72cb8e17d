//! The first family of ops that the caller computes. Each function runs on one thread.

use crate::capi::prelude::*;

/// `fun` of each row of `a`.
#[export]
pub fn ggml_map_unary_f32(ctx: Context, a: Tensor, fun: ggml_unary_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapUnary, &[a], fun.map(|fun| fun as _), Placement::New)
}

/// `ggml_map_unary_f32`, writing over `a`.
#[export]
pub fn ggml_map_unary_inplace_f32(ctx: Context, a: Tensor, fun: ggml_unary_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapUnary, &[a], fun.map(|fun| fun as _), Placement::InPlace)
}

/// `fun` of each row of `a` and of `b`.
#[export]
pub fn ggml_map_binary_f32(ctx: Context, a: Tensor, b: Tensor, fun: ggml_binary_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapBinary, &[a, b], fun.map(|fun| fun as _), Placement::New)
}

/// `ggml_map_binary_f32`, writing over `a`.
#[export]
pub fn ggml_map_binary_inplace_f32(ctx: Context, a: Tensor, b: Tensor, fun: ggml_binary_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapBinary, &[a, b], fun.map(|fun| fun as _), Placement::InPlace)
}

/// A tensor like `a` that `fun` computes.
#[export]
pub fn ggml_map_custom1_f32(ctx: Context, a: Tensor, fun: ggml_custom1_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapCustom1F32, &[a], fun.map(|fun| fun as _), Placement::New)
}

/// `ggml_map_custom1_f32`, writing over `a`.
#[export]
pub fn ggml_map_custom1_inplace_f32(ctx: Context, a: Tensor, fun: ggml_custom1_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapCustom1F32, &[a], fun.map(|fun| fun as _), Placement::InPlace)
}

/// `ggml_map_custom1_f32` with two operands.
#[export]
pub fn ggml_map_custom2_f32(ctx: Context, a: Tensor, b: Tensor, fun: ggml_custom2_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapCustom2F32, &[a, b], fun.map(|fun| fun as _), Placement::New)
}

/// `ggml_map_custom2_f32`, writing over `a`.
#[export]
pub fn ggml_map_custom2_inplace_f32(ctx: Context, a: Tensor, b: Tensor, fun: ggml_custom2_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapCustom2F32, &[a, b], fun.map(|fun| fun as _), Placement::InPlace)
}

/// `ggml_map_custom1_f32` with three operands.
#[export]
pub fn ggml_map_custom3_f32(ctx: Context, a: Tensor, b: Tensor, c: Tensor, fun: ggml_custom3_op_f32_t) -> Tensor {
    ctx.map_f32(Op::MapCustom3F32, &[a, b, c], fun.map(|fun| fun as _), Placement::New)
}

/// `ggml_map_custom3_f32`, writing over `a`.
#[export]
pub fn ggml_map_custom3_inplace_f32(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    fun: ggml_custom3_op_f32_t,
) -> Tensor {
    ctx.map_f32(Op::MapCustom3F32, &[a, b, c], fun.map(|fun| fun as _), Placement::InPlace)
}
