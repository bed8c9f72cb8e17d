//! Ops that a function of the caller's computes.

use super::lower::Refusal;
use super::operands::view;
use crate::core::abi::*;
use crate::core::graph::builders::params;
use crate::core::graph::{Tensor, TensorModel};
use rggml_cpu::ops::Custom;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

pub fn custom(node: Tensor) -> Result<Custom, Refusal> {
    let params::Custom { function, tasks, .. } = node.params();
    if function == 0 {
        return Err("the custom function is NULL");
    }
    // The first family of these ops has only the function among its parameters.
    if matches!(node.op(), Op::MapUnary | Op::MapBinary | Op::MapCustom1F32 | Op::MapCustom2F32 | Op::MapCustom3F32) {
        let has_rows = |tensor: Tensor| tensor.ty() == Type::F32 && tensor.has_contiguous_rows();
        if matches!(node.op(), Op::MapUnary | Op::MapBinary)
            && !node.source_slots()[..2].iter().flatten().copied().all(has_rows)
        {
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
    let params::Custom { function, user_data, .. } = node.params();
    let (function, user_data) = (with_exposed_provenance::<()>(function), with_exposed_provenance_mut(user_data));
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
    let function = with_exposed_provenance::<()>(node.params::<params::Custom>().function);
    let [a, b, ..] = node.source_slots();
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
            // Not every generation has the third operand in the third slot.
            _ => call!(node, a, b, node.sources().last()),
        }
    }
}
