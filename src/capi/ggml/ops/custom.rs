//! Ops that the caller computes.

use crate::capi::prelude::*;
use crate::graph::builders::Callback;

/// A tensor like `a` that `fun` computes, called on at most `n_tasks` threads, or on all for `GGML_N_TASKS_MAX`.
#[export]
pub fn ggml_map_custom1(
    ctx: Context,
    a: Tensor,
    fun: ggml_custom1_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    ctx.map_custom(Op::MapCustom1, &[a], callback, Placement::New)
}

/// `ggml_map_custom1`, writing over `a`.
#[export]
pub fn ggml_map_custom1_inplace(
    ctx: Context,
    a: Tensor,
    fun: ggml_custom1_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    ctx.map_custom(Op::MapCustom1, &[a], callback, Placement::InPlace)
}

/// `ggml_map_custom1` with two operands.
#[export]
pub fn ggml_map_custom2(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    fun: ggml_custom2_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    ctx.map_custom(Op::MapCustom2, &[a, b], callback, Placement::New)
}

/// `ggml_map_custom2`, writing over `a`.
#[export]
pub fn ggml_map_custom2_inplace(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    fun: ggml_custom2_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    ctx.map_custom(Op::MapCustom2, &[a, b], callback, Placement::InPlace)
}

/// `ggml_map_custom1` with three operands.
#[export]
pub fn ggml_map_custom3(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    fun: ggml_custom3_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    ctx.map_custom(Op::MapCustom3, &[a, b, c], callback, Placement::New)
}

/// `ggml_map_custom3`, writing over `a`.
#[export]
pub fn ggml_map_custom3_inplace(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    fun: ggml_custom3_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    ctx.map_custom(Op::MapCustom3, &[a, b, c], callback, Placement::InPlace)
}

/// A tensor of any type and shape that `fun` computes. It finds `args` in the result's `src`.
#[export]
pub fn ggml_custom_4d(
    ctx: Context,
    r#type: Type,
    ne0: i64,
    ne1: i64,
    ne2: i64,
    ne3: i64,
    args: *mut *mut ggml_tensor,
    n_args: c_int,
    fun: ggml_custom_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    // SAFETY: the caller gives that many operands.
    ctx.custom(r#type, [ne0, ne1, ne2, ne3], unsafe { tensor_array(args, n_args) }, callback)
}

/// A view of `a` that `fun` writes to. It finds `a` and then `args` in the result's `src`.
#[export]
pub fn ggml_custom_inplace(
    ctx: Context,
    a: Tensor,
    args: *mut *mut ggml_tensor,
    n_args: c_int,
    fun: ggml_custom_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
) -> Tensor {
    let callback = Callback { function: fun.map(|fun| fun as _), tasks: n_tasks, user_data: userdata };
    // SAFETY: the caller gives that many operands.
    ctx.custom_in_place(a, unsafe { tensor_array(args, n_args) }, callback)
}
