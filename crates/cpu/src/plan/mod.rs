//! Groups a graph's nodes into steps, and runs them. Only this module knows what is fused.
//!
//! It plans each step just before it runs, and keeps nothing: consumers build a new graph for every token, and some
//! patterns depend on indices that earlier steps compute. Two rules make a fused step safe.
//!
//! - **A write is skipped only where every reader is inside the step,** or is given the same values elsewhere.
//! - **The allocator assumed that nodes run one at a time,** so it may have put a later node's result on an earlier
//!   one's operand. Each pattern checks for that, or uses a kernel that allows it.

mod attention;
mod convolution;
mod product;
mod rows;
mod state;
#[cfg(test)]
mod tests;
mod upcoming;

use crate::chain::MAX_LINKS;
use crate::matmul::Rounded;
use crate::ops::Op;
use crate::work::Work;
use crate::{Graph, Result, ops, recurrent};
use arrayvec::ArrayVec;

/// It tries to start a step at a node. If it does, it adds the step's other nodes to the plan, runs it and gives the outcome.
type Pattern = fn(&mut Plan, usize) -> Option<Result>;

/// The patterns that may start at an op. The first that matches is taken.
fn patterns(op: &Op) -> &'static [Pattern] {
    match op {
        Op::MulMat | Op::MulMatId | Op::MulMatIdOrZero => &[
            // A product, a softmax and a product, without the scores.
            attention::in_one_pass,
            // A product with the element-wise ops after it, sharing its rounded input with later products.
            product::with_its_neighbours,
        ],
        // im2col and its product, without the patches.
        Op::Im2Col(_) => &[convolution::direct],
        // Norms, arithmetic, activations and RoPE, on into a product's input or a cache.
        Op::Norm { .. }
        | Op::Binary(_)
        | Op::Unary(_)
        | Op::Glu { .. }
        | Op::Rope(_)
        | Op::Copy
        | Op::AddId
        | Op::AddIdOrNothing => &[rows::in_one_pass],
        // Recurrent state, read and updated where it lies.
        Op::GetRows => &[state::read_in_place],
        Op::Concat { .. } => &[state::short_convolution],
        _ if recurrent::state_slot(op).is_some() => &[state::scan_in_place],
        _ => &[],
    }
}

/// How far a pattern looks ahead, in nodes. It keeps planning linear in the graph's size.
const HORIZON: usize = 40;

/// The nodes of one step, in order.
pub type Nodes = ArrayVec<usize, { 2 * MAX_LINKS + 1 }>;

pub struct Plan<'a> {
    graph: &'a mut Graph,
    work: &'a Work<'a>,
    nodes: Nodes,
    /// A product's input, kept for the later product with this number.
    kept: Option<(usize, Rounded<'a>)>,
}

impl<'a> Plan<'a> {
    pub fn new(graph: &'a mut Graph, work: &'a Work<'a>) -> Plan<'a> {
        Plan { graph, work, nodes: Nodes::new(), kept: None }
    }

    /// Runs the step that starts at node `index`, and gives its nodes. `None` if an earlier step included that one.
    pub fn run_step(&mut self, index: usize) -> Option<Result<&Nodes>> {
        let op = self.graph.pending(index)?.op;
        self.nodes.clear();
        self.nodes.push(index);
        let patterns = if self.work.use_reference { &[] } else { patterns(op) };
        let fused = patterns.iter().find_map(|pattern| pattern(self, index));
        let outcome = fused.unwrap_or_else(|| ops::run(self.work, self.graph.node(index)));
        self.nodes.iter().for_each(|&node| self.graph.mark_done(node));
        Some(outcome.map(|()| &self.nodes))
    }
}
