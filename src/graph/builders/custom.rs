//! Ops that the caller's own function computes.

use super::node::Node;
use super::prelude::*;
use std::iter;

/// A caller's kernel. The op says which signature `function` has.
#[derive(Clone, Copy)]
pub struct Callback {
    pub function: Option<*const ()>,
    /// The most threads to call it on, or -1 for all.
    pub tasks: c_int,
    pub user_data: *mut c_void,
}

impl Node {
    /// Lays the parameters out as the C struct of a pointer, an int and a pointer.
    fn callback(self, Callback { function, tasks, user_data }: Callback) -> Node {
        self.wide(function.map_or(0, <*const ()>::expose_provenance))
            .ints([tasks])
            .ints(iter::repeat_n(0, size_of::<usize>() / size_of::<c_int>() - 1))
            .wide(user_data.expose_provenance())
    }

    fn needs_fewer_operands(self, count: usize) -> Node {
        self.needs(count < GGML_MAX_SRC, format_args!("fewer than {GGML_MAX_SRC} operands, not {count}"))
    }
}

impl Context {
    /// `MapCustom1`, `MapCustom2` or `MapCustom3`. The result is shaped as the first operand.
    pub fn map_custom(self, op: Op, operands: &[Tensor], callback: Callback, placement: Placement) -> Tensor {
        self.node(op, operands.iter().copied())
            .needs(callback.tasks > 0 || callback.tasks == -1, "a positive number of tasks, or -1 for all")
            .callback(callback)
            .like(operands[0], placement)
    }

    /// An op of the `map_unary_f32` family, whose function runs on one thread and has no data of its own.
    #[cfg(map_f32)]
    pub fn map_f32(self, op: Op, operands: &[Tensor], function: Option<*const ()>, placement: Placement) -> Tensor {
        self.node(op, operands.iter().copied())
            .needs(op != Op::MapBinary || operands[0].same_shape(operands[1]), "operands of one shape")
            .wide(function.map_or(0, <*const ()>::expose_provenance))
            .like(operands[0], placement)
    }

    pub fn custom(self, ty: Type, shape: Shape, operands: &[Option<Tensor>], callback: Callback) -> Tensor {
        let node = self.node(Op::Custom, operands.iter().copied()).needs_fewer_operands(operands.len());
        node.callback(callback).result(ty, shape)
    }

    pub fn custom_in_place(self, a: Tensor, others: &[Option<Tensor>], callback: Callback) -> Tensor {
        self.node(Op::Custom, iter::once(Some(a)).chain(others.iter().copied()))
            .needs_fewer_operands(1 + others.len())
            .callback(callback)
            .like(a, Placement::InPlace)
    }
}
