//! What the backward pass asks of this generation.

use super::{Rotary, soft_max_scale};
use crate::classic::abi::*;
use crate::core::graph::autodiff::Term;
pub use crate::core::graph::autodiff::depends_smoothly_on as reaches;
use crate::core::graph::builders::Placement::New;
use crate::core::graph::{Context, Tensor};

/// Whether the first term is added to what a gradient holds, which must then be reset before each run.
pub const ACCUMULATES: bool = false;

/// The term for source `slot` of `node`, if the rule is this generation's own.
pub fn own_term(ctx: Context, node: Tensor, grad: Tensor, slot: usize) -> Option<Term> {
    Some(Term::Plus(match (node.op(), slot) {
        (Op::SoftMax, 0) => ctx.soft_max_back(grad, node, soft_max_scale(node), 0.0, New),
        (Op::RopeBack, 0) => ctx.rotate(Op::Rope, grad, node.source(1)?, Rotary::of(node), New),
        _ => return None,
    }))
}

/// The floats of `all` from byte `offset` on, in the shape of `model`.
pub fn part_like(ctx: Context, all: Tensor, offset: usize, model: Tensor) -> Tensor {
    ctx.reshape(ctx.view(all, [model.element_count(), 1, 1, 1], &[], offset), model.shape())
}
