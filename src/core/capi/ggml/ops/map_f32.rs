//! The first family of ops that the caller computes. Each function runs on one thread.

use crate::core::capi::prelude::*;
use crate::core::graph::builders::params;

/// Computes `n` elements of a result from as many of one operand.
pub type ggml_unary_op_f32_t = Option<unsafe extern "C-unwind" fn(n: c_int, dst: *mut f32, a: *const f32)>;

/// Computes `n` elements of a result from as many of two operands.
pub type ggml_binary_op_f32_t =
    Option<unsafe extern "C-unwind" fn(n: c_int, dst: *mut f32, a: *const f32, b: *const f32)>;

/// Computes all of `dst` from one operand.
pub type ggml_custom1_op_f32_t = Option<unsafe extern "C-unwind" fn(dst: *mut ggml_tensor, a: *const ggml_tensor)>;

/// Computes all of `dst` from two operands.
pub type ggml_custom2_op_f32_t =
    Option<unsafe extern "C-unwind" fn(dst: *mut ggml_tensor, a: *const ggml_tensor, b: *const ggml_tensor)>;

/// Computes all of `dst` from three operands.
pub type ggml_custom3_op_f32_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        b: *const ggml_tensor,
        c: *const ggml_tensor,
    ),
>;

/// # Safety
/// `function` is NULL, or has the signature that goes with `op`.
unsafe fn map(ctx: Context, op: Op, operands: &[Tensor], function: Option<usize>, placement: Placement) -> Tensor {
    ctx.node(op, operands.iter().copied())
        .needs(op != Op::MapBinary || operands[0].same_shape(operands[1]), "operands of one shape")
        .with(params::Custom { function: function.unwrap_or(0), ..bytemuck::Zeroable::zeroed() })
        .like(operands[0], placement)
}

/// `fun` of each row of `a`.
#[export]
pub fn ggml_map_unary_f32(ctx: Context, a: Tensor, fun: ggml_unary_op_f32_t, placement: Placement) -> Tensor {
    // SAFETY: the function's type goes with the op.
    unsafe { map(ctx, Op::MapUnary, &[a], fun.map(|fun| fun as _), placement) }
}

/// `fun` of each row of `a` and of `b`.
#[export]
pub fn ggml_map_binary_f32(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    fun: ggml_binary_op_f32_t,
    placement: Placement,
) -> Tensor {
    // SAFETY: the function's type goes with the op.
    unsafe { map(ctx, Op::MapBinary, &[a, b], fun.map(|fun| fun as _), placement) }
}

/// A tensor like `a` that `fun` computes.
#[export]
pub fn ggml_map_custom1_f32(ctx: Context, a: Tensor, fun: ggml_custom1_op_f32_t, placement: Placement) -> Tensor {
    // SAFETY: the function's type goes with the op.
    unsafe { map(ctx, Op::MapCustom1F32, &[a], fun.map(|fun| fun as _), placement) }
}

/// `ggml_map_custom1_f32` with two operands.
#[export]
pub fn ggml_map_custom2_f32(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    fun: ggml_custom2_op_f32_t,
    placement: Placement,
) -> Tensor {
    // SAFETY: the function's type goes with the op.
    unsafe { map(ctx, Op::MapCustom2F32, &[a, b], fun.map(|fun| fun as _), placement) }
}

/// `ggml_map_custom1_f32` with three operands.
#[export]
pub fn ggml_map_custom3_f32(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    fun: ggml_custom3_op_f32_t,
    placement: Placement,
) -> Tensor {
    // SAFETY: the function's type goes with the op.
    unsafe { map(ctx, Op::MapCustom3F32, &[a, b, c], fun.map(|fun| fun as _), placement) }
}
