//! The backward pass. A tensor's `grad` starts as a tensor of its own, and is replaced by the sum of its terms.

use super::gradients::{ACCUMULATES, own_term, part_like, reaches};
use super::params;
use crate::core::graph::autodiff::{Rule, Term};
use crate::core::graph::builders::Placement::{self, New};
use crate::core::graph::{Context, Graph, GraphModel, Tensor, TensorModel};
use crate::core::report::{fatal, require};
use crate::front::abi::*;
use std::cell::Cell;
use std::collections::HashSet;

impl Graph {
    pub fn reset_gradients(self) {
        require!(self.has_grads(), "the graph was made without gradients, so it has none to reset");
        self.listed_grads().iter().filter_map(Cell::get).for_each(Tensor::set_zero);
    }

    /// Adds to `backward` the gradient of each of this graph's parameters. With `keep`, older gradients stay as they are.
    pub fn differentiate_into(self, ctx: Context, backward: Graph, keep: bool) {
        require!(self.has_grads(), "a backward pass needs a graph that was made with gradients");
        for (index, node) in self.nodes().enumerate().filter(|(_, node)| keep && node.grad().is_some()) {
            node.set_grad(Some(ctx.new_tensor_like(node)));
            self.note_node(index, node);
        }
        let untouched: HashSet<Tensor> = self.listed_grads().iter().filter_map(Cell::get).collect();
        let placement = Placement::in_place_if(ACCUMULATES && keep);
        for node in self.nodes().rev() {
            let Some(grad) = node.grad() else { continue };
            let mut terms = Terms { ctx, node, grad, shared: Rule::new(ctx, node, grad), of_attention: None };
            for (slot, source) in node.source_slots().into_iter().enumerate() {
                if let Some((source, before)) = source.and_then(|source| Some((source, source.grad()?)))
                    && reaches(node, slot)
                {
                    let so_far = (ACCUMULATES || !untouched.contains(&before)).then_some(before);
                    let term = terms.term(slot, source, before);
                    // A part of a gradient is added to zeros, which are made from the operand unless they are at hand.
                    let has_zeros = so_far.is_none() && matches!(term, Term::Within(..)) && !before.data().is_null();
                    has_zeros.then(|| before.set_zero());
                    let model = if has_zeros { before } else { source };
                    source.set_grad(Some(term.added_to(ctx, model, so_far, placement)));
                }
            }
        }
        self.nodes().filter(|node| node.is_param()).filter_map(Tensor::grad).for_each(|grad| backward.expand(grad));
    }
}

/// The rules for the ops that differ from the later ones.
struct Terms {
    ctx: Context,
    node: Tensor,
    grad: Tensor,
    shared: Rule,
    /// The three gradients of attention, which one node computes.
    of_attention: Option<Tensor>,
}

impl Terms {
    fn term(&mut self, slot: usize, x: Tensor, before: Tensor) -> Term {
        let Terms { ctx, node, grad, .. } = *self;
        let source = |slot| node.source(slot).unwrap_or_else(|| fatal!("{} {node} lacks source {slot}", node.op()));
        Term::Plus(match (node.op(), slot) {
            (Op::Scale, 0) if node.source(1).is_some() => ctx.scale_by(grad, source(1), New),
            (Op::Scale, 1) => ctx.sum(ctx.binary(Op::Mul, grad, source(0), New)),
            (Op::FlashAttn, _) => {
                let operands = [0, 1, 2].map(source);
                let make =
                    || ctx.flash_attention_back(operands, grad, node.params::<params::Attention>().is_causal != 0);
                let bytes = |operand: &Tensor| (4 * operand.element_count() as usize).next_multiple_of(GGML_MEM_ALIGN);
                let (all, offset) =
                    (*self.of_attention.get_or_insert_with(make), operands[..slot].iter().map(bytes).sum());
                part_like(ctx, all, offset, x)
            }
            _ => return own_term(ctx, node, grad, slot).unwrap_or_else(|| self.shared.term(slot, x, Some(before))),
        })
    }
}
