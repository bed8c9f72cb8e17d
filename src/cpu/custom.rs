//! Ops that a function of the caller's computes.

use super::lower::Refusal;
use super::operands::view;
use crate::abi::*;
use crate::graph::Tensor;
use rggml_cpu::ops::Custom;

/// The parameters of every custom op.
#[repr(C)]
struct CustomParams {
    function: *const (),
    /// Negative for as many as there are threads.
    tasks: c_int,
    user_data: *mut c_void,
}

fn custom_params(node: Tensor) -> CustomParams {
    // SAFETY: the parameters are larger than the struct, and any bits make one.
    unsafe { (&raw const (*node.as_ptr()).op_params).cast::<CustomParams>().read_unaligned() }
}

pub fn custom(node: Tensor) -> Result<Custom, Refusal> {
    let CustomParams { function, tasks, .. } = custom_params(node);
    if function.is_null() {
        return Err("the custom function is NULL");
    }
    // The first family of these ops has only the function among its parameters.
    if matches!(node.op(), Op::MapUnary | Op::MapBinary | Op::MapCustom1F32 | Op::MapCustom2F32 | Op::MapCustom3F32) {
        let has_rows = |tensor: Tensor| tensor.ty() == Type::F32 && tensor.has_contiguous_rows();
        if matches!(node.op(), Op::MapUnary | Op::MapBinary) && !node.sources().all(has_rows) {
            return Err("its function takes contiguous rows of f32");
        }
        // SAFETY: the node outlives the computing of its graph.
        return Ok(unsafe { Custom::new(call_alone, node.as_ptr().cast(), 1) });
    }
    // SAFETY: the node outlives the computing of its graph, and ggml's contract lets threads call its function.
    Ok(unsafe { Custom::new(call_custom, node.as_ptr().cast(), usize::try_from(tasks).unwrap_or(usize::MAX)) })
}

/// # Safety
/// `node` is a custom op's tensor, with a function.
unsafe fn call_custom(node: *mut (), index: usize, count: usize) {
    // SAFETY: the caller's promise.
    let node = unsafe { Tensor::from_ptr(node.cast()).unwrap_unchecked() };
    let CustomParams { function, user_data, .. } = custom_params(node);
    macro_rules! call {
        ($($source:literal: $ty:ty),*) => {
            // SAFETY: the op says which signature its function has.
            unsafe {
                let function: unsafe extern "C-unwind" fn(Tensor, $($ty,)* c_int, c_int, *mut c_void) = std::mem::transmute(function);
                function(node, $(node.source($source),)* index as c_int, count as c_int, user_data)
            }
        };
    }
    match node.op() {
        Op::MapCustom1 => call!(0: Option<Tensor>),
        Op::MapCustom2 => call!(0: Option<Tensor>, 1: Option<Tensor>),
        Op::MapCustom3 => call!(0: Option<Tensor>, 1: Option<Tensor>, 2: Option<Tensor>),
        _ => call!(),
    }
}

/// # Safety
/// `node` is a tensor of the `map_unary_f32` family, with a function.
unsafe fn call_alone(node: *mut (), _index: usize, _count: usize) {
    // SAFETY: the caller's promise.
    let node = unsafe { Tensor::from_ptr(node.cast()).unwrap_unchecked() };
    let (function, [a, b, c, ..]) = (custom_params(node).function, node.source_slots());
    macro_rules! call {
        (@type $argument:expr) => { _ };
        ($($argument:expr),*) => {{
            let function: unsafe extern "C-unwind" fn($(call!(@type $argument)),*) = std::mem::transmute(function);
            function($($argument),*)
        }};
    }
    // SAFETY: the op says which signature its function has, and the operands of those on rows have the result's shape.
    unsafe {
        let row = |tensor: Option<Tensor>, index| {
            tensor.map_or(std::ptr::null_mut(), |x| view(x).row_ptr(view(x).row_index(index)))
        };
        let (len, rows) = (node.dim(0) as c_int, 0..node.row_count() as usize);
        match node.op() {
            Op::MapUnary => rows.for_each(|i| call!(len, row(Some(node), i), row(a, i))),
            Op::MapBinary => rows.for_each(|i| call!(len, row(Some(node), i), row(a, i), row(b, i))),
            Op::MapCustom1F32 => call!(node, a),
            Op::MapCustom2F32 => call!(node, a, b),
            _ => call!(node, a, b, c),
        }
    }
}
