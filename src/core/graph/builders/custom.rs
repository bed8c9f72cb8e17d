//! Ops that the caller's own function computes.

use super::node::Node;
use super::prelude::*;
use std::iter;

params! {
    /// The addresses of a function and of its data, and the most threads to call it on, or -1 for all.
    /// The family of `MapUnary` has only the function.
    Custom for MapCustom1 | MapCustom2 | MapCustom3 | Custom
        | MapUnary | MapBinary | MapCustom1F32 | MapCustom2F32 | MapCustom3F32
    { function: usize, tasks: c_int, padding: [c_int; size_of::<usize>() / size_of::<c_int>() - 1], user_data: usize }
}

/// A caller's kernel.
#[derive(Clone, Copy)]
pub struct Callback(params::Custom);

impl Callback {
    /// # Safety
    /// `function` has the signature of the op that it is given to, and threads may call it with `data` when that runs.
    pub unsafe fn new(function: Option<usize>, tasks: c_int, data: *mut c_void) -> Callback {
        let (function, user_data) = (function.unwrap_or(0), data.expose_provenance());
        Callback(params::Custom { function, tasks, padding: [0; _], user_data })
    }
}

impl Node {
    fn needs_fewer_operands(self, count: usize) -> Node {
        self.needs(count < GGML_MAX_SRC, format_args!("fewer than {GGML_MAX_SRC} operands, not {count}"))
    }
}

impl Context {
    /// `MapCustom1`, `MapCustom2` or `MapCustom3`. The result is shaped as the first operand.
    pub fn map_custom(self, op: Op, operands: &[Tensor], callback: Callback, placement: Placement) -> Tensor {
        self.node(op, operands.iter().copied())
            .needs(callback.0.tasks > 0 || callback.0.tasks == -1, "a positive number of tasks, or -1 for all")
            .with(callback.0)
            .like(operands[0], placement)
    }

    pub fn custom(self, ty: Type, shape: Shape, operands: &[Option<Tensor>], callback: Callback) -> Tensor {
        let node = self.node(Op::Custom, operands.iter().copied()).needs_fewer_operands(operands.len());
        node.with(callback.0).result(ty, shape)
    }

    pub fn custom_in_place(self, a: Tensor, others: &[Option<Tensor>], callback: Callback) -> Tensor {
        self.node(Op::Custom, iter::once(Some(a)).chain(others.iter().copied()))
            .needs_fewer_operands(1 + others.len())
            .with(callback.0)
            .like(a, Placement::InPlace)
    }
}
