//! Ops that the caller computes.

use crate::core::capi::prelude::*;
use crate::core::graph::builders::Callback;

/// Computes share `ith` of `nth` of `dst`, from one operand.
pub type ggml_custom1_op_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        ith: c_int,
        nth: c_int,
        userdata: *mut c_void,
    ),
>;

/// Computes share `ith` of `nth` of `dst`, from two operands.
pub type ggml_custom2_op_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        b: *const ggml_tensor,
        ith: c_int,
        nth: c_int,
        userdata: *mut c_void,
    ),
>;

/// Computes share `ith` of `nth` of `dst`, from three operands.
pub type ggml_custom3_op_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        b: *const ggml_tensor,
        c: *const ggml_tensor,
        ith: c_int,
        nth: c_int,
        userdata: *mut c_void,
    ),
>;

/// Computes share `ith` of `nth` of `dst`, from the operands in its `src`.
pub type ggml_custom_op_t =
    Option<unsafe extern "C-unwind" fn(dst: *mut ggml_tensor, ith: c_int, nth: c_int, userdata: *mut c_void)>;

/// A tensor like `a` that `fun` computes, called on at most `n_tasks` threads, or on all for `GGML_N_TASKS_MAX`.
#[export]
pub fn ggml_map_custom1(
    ctx: Context,
    a: Tensor,
    fun: ggml_custom1_op_t,
    n_tasks: c_int,
    userdata: *mut c_void,
    placement: Placement,
) -> Tensor {
    // SAFETY: the caller gives a function of this op, with its data.
    let callback = unsafe { Callback::new(fun.map(|fun| fun as _), n_tasks, userdata) };
    ctx.map_custom(Op::MapCustom1, &[a], callback, placement)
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
    placement: Placement,
) -> Tensor {
    // SAFETY: the caller gives a function of this op, with its data.
    let callback = unsafe { Callback::new(fun.map(|fun| fun as _), n_tasks, userdata) };
    ctx.map_custom(Op::MapCustom2, &[a, b], callback, placement)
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
    placement: Placement,
) -> Tensor {
    // SAFETY: the caller gives a function of this op, with its data.
    let callback = unsafe { Callback::new(fun.map(|fun| fun as _), n_tasks, userdata) };
    ctx.map_custom(Op::MapCustom3, &[a, b, c], callback, placement)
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
    // SAFETY: the caller gives a function of this op, with its data.
    let callback = unsafe { Callback::new(fun.map(|fun| fun as _), n_tasks, userdata) };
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
    // SAFETY: the caller gives a function of this op, with its data.
    let callback = unsafe { Callback::new(fun.map(|fun| fun as _), n_tasks, userdata) };
    // SAFETY: the caller gives that many operands.
    ctx.custom_in_place(a, unsafe { tensor_array(args, n_args) }, callback)
}

/// A view of all of `a`, which takes `us` microseconds to compute. It is for testing schedulers and backends.
#[export]
pub fn ggml_sleep(ctx: Context, a: Tensor, us: i32) -> Tensor {
    ctx.sleep(a, us)
}
