//! What the builders share: gathering an op's sources and parameters, checking them, and making the result.

use super::prelude::*;
use crate::core::graph::{ContextModel, Operands, ParamWords, Params, Sources};
use crate::core::report::fatal;
use std::fmt::Display;

/// Whether an op of the backward pass has the gradient as its first operand. Early releases keep it last.
pub const GRADIENT_FIRST: bool = cfg!(gradient_first);

/// Where an op's result goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    New,
    /// Over the first operand.
    InPlace,
}

impl Placement {
    pub fn in_place_if(condition: bool) -> Placement {
        if condition { Placement::InPlace } else { Placement::New }
    }
}

/// An op that is being described.
#[must_use]
pub struct Node {
    context: Context,
    op: Op,
    sources: Sources,
    params: ParamWords,
}

impl Context {
    #[inline]
    pub fn node(self, op: Op, sources: impl IntoIterator<Item = impl Into<Option<Tensor>>>) -> Node {
        let mut slots = [None; GGML_MAX_SRC];
        for (slot, source) in slots.iter_mut().zip(sources) {
            *slot = source.into();
        }
        Node { context: self, op, sources: slots, params: [0; _] }
    }

    /// An op that takes a gradient and then other operands.
    pub(super) fn gradient_node<const N: usize>(self, op: Op, mut sources: [Tensor; N]) -> Node {
        sources.rotate_left(usize::from(!GRADIENT_FIRST));
        self.node(op, sources)
    }
}

/// The operands of a [`Context::gradient_node`] in the release's order, with the gradient moved to the front.
pub fn gradient_first<T, const N: usize>(mut operands: [T; N]) -> [T; N] {
    operands.rotate_right(usize::from(!GRADIENT_FIRST));
    operands
}

impl Node {
    /// Aborts unless `condition` holds. `what` follows "OP needs" in the message.
    #[inline]
    pub fn needs(self, condition: bool, what: impl Display) -> Node {
        if !condition {
            refuse(self.op, self.sources, &what);
        }
        self
    }

    #[inline]
    pub fn needs_f32(self) -> Node {
        let all_f32 = self.sources.iter().flatten().all(|source| source.raw_type() == GGML_TYPE_F32);
        self.needs(all_f32, "f32 operands")
    }

    #[inline]
    pub fn needs_contiguous(self) -> Node {
        let all_contiguous = self.sources.iter().flatten().all(|source| source.is_contiguous());
        self.needs(all_contiguous, "contiguous operands")
    }

    #[inline]
    pub fn with(mut self, params: impl Params) -> Node {
        params.store(self.op, &mut self.params);
        self
    }

    /// Makes `result` the op's result.
    #[inline]
    pub fn onto(self, result: Tensor) -> Tensor {
        result.set_raw_op(self.op.into_c());
        result.set_source_slots(self.sources);
        self.context.finish_node(result, self.params);
        result
    }

    /// Ends with a new contiguous result.
    // This and `like` are most of a builder, and there are hundreds of those.
    #[inline(never)]
    pub fn result(self, ty: Type, shape: Shape) -> Tensor {
        let node = self.needs(shape.iter().all(|&len| len >= 0), "a result with no negative length");
        let result = node.context.new_tensor(ty, shape);
        node.onto(result)
    }

    /// Ends with a result of the type and shape of `model`.
    #[inline(never)]
    pub fn like(self, model: Tensor, placement: Placement) -> Tensor {
        let result = match placement {
            Placement::New => self.context.new_tensor_like(model),
            Placement::InPlace => self.context.alias(model),
        };
        self.onto(result)
    }
}

#[cold]
fn refuse(op: Op, sources: Sources, what: &dyn Display) -> ! {
    fatal!("{op} needs {what}. Operands: {}", Operands(sources))
}

impl Tensor {
    /// Checks a tensor that a caller is adjusting after it was built.
    pub(super) fn require_op(self, op: Op) {
        require!(self.op() == op, "{self} must be the result of {op}, not of {}", self.op());
    }
}
