//! Groups a graph's nodes into steps, and runs them. Only this module knows what is fused.
//!
//! A plan depends on types, shapes and addresses, and never on values, so it serves every run of its graph. A step that
//! needs its indices to be of some kind looks at them when it starts, and otherwise leaves its nodes to run one at a time.
//! Two rules make a fused step safe.
//!
//! - **A write is skipped only where every reader is inside the step,** or is given the same values elsewhere.
//! - **The allocator assumed that nodes run one at a time,** so it may have put a later node's result on an earlier
//!   one's operand. Each pattern checks for that, or uses a kernel that allows it.

mod attention;
mod convolution;
mod indices;
mod links;
mod product;
mod rows;
mod run;
mod state;
mod step;
#[cfg(test)]
mod tests;
mod upcoming;

pub use run::Run;

use crate::ops::Op;
use crate::{Graph, Settings, recurrent};
use rggml_fallible::{Allocated, TryVec};
use step::{Method, Step};

/// It gives the step that starts at a node, if it matches there.
type Pattern = fn(Planner, usize) -> Option<Step>;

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

#[derive(Default)]
pub struct Plan {
    steps: Vec<Step>,
    has_products: bool,
    /// What the steps were chosen for. `None` once the graph has changed.
    settings: Option<Settings>,
}

impl Plan {
    /// For a graph whose nodes are gone.
    #[inline]
    pub fn clear(&mut self) {
        self.steps.clear();
        self.settings = None;
    }

    /// For a graph that has gained something.
    #[inline]
    pub fn outdate(&mut self) {
        self.settings = None;
    }
}

/// What a pattern is shown.
#[derive(Clone, Copy)]
struct Planner<'a> {
    graph: &'a Graph,
    settings: &'a Settings,
}

impl Graph {
    /// Chooses the steps, unless neither the graph nor the settings have changed since the last time.
    pub fn plan(&mut self, settings: Settings) -> Allocated {
        if self.plan.settings == Some(settings) {
            return Ok(());
        }
        self.plan.outdate();
        // The old steps have left marks on the graph.
        while let Some(step) = self.plan.steps.pop() {
            match step.method {
                Method::StateInPlace(loan) => loan.end(self, step.first),
                Method::ShortConvolution { convolve } => self.set_taken(convolve, false),
                _ => {}
            }
        }
        let mut next = 0;
        while let Some((index, node)) = (next..self.len()).find_map(|index| Some((index, self.unplanned(index)?))) {
            let patterns = if settings.use_reference { &[] } else { patterns(node.op) };
            let planner = Planner { graph: self, settings: &settings };
            let mut step = patterns.iter().find_map(|pattern| pattern(planner, index)).unwrap_or(Step::alone(index));
            step.checks_indices = matches!(step.method, Method::Chain(_) | Method::Product(_))
                && (step.first..step.last + 1).any(|index| indices::are_read_by(self.node(index).op));
            self.plan.steps.try_push(step)?;
            next = step.last + 1;
            if let Method::ShortConvolution { convolve } = step.method {
                self.set_taken(convolve, true);
            }
        }
        self.plan.has_products = self.plan.steps.iter().any(|step| matches!(step.method, Method::Product(_)));
        self.plan.settings = Some(settings);
        Ok(())
    }
}
