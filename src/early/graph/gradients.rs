//! What the backward pass asks of this generation.

use super::function_of;
use crate::core::graph::autodiff::{Rule, Term, depends_smoothly_on};
use crate::core::graph::{Context, Tensor};
use crate::early::abi::*;

/// Whether the first term is added to what a gradient holds, which must then be reset before each run.
pub const ACCUMULATES: bool = true;

/// Whether the gradient of `node` goes on to source `slot`. Some sources give only a shape.
pub fn reaches(node: Tensor, slot: usize) -> bool {
    match (node.op(), slot) {
        (Op::Sgn | Op::Step, _) | (Op::Repeat | Op::RepeatBack, 1) | (Op::GetRowsBack, 2) => false,
        _ => depends_smoothly_on(node, slot),
    }
}

/// The term for source `slot` of `node`, if the rule is this generation's own.
pub fn own_term(ctx: Context, node: Tensor, grad: Tensor, slot: usize) -> Option<Term> {
    Some(Rule::new(ctx, node, grad).unary_term(function_of(node.op())?, node.source(slot)?))
}

/// The floats of `all` from byte `offset` on, in the shape of `model`.
pub fn part_like(ctx: Context, all: Tensor, offset: usize, model: Tensor) -> Tensor {
    ctx.view(all, model.shape(), &[], offset)
}
