//! The backward pass of a graph that keeps its gradients in a table.

use crate::core::graph::autodiff::{Rule, Term, depends_smoothly_on};
use crate::core::graph::builders::Placement;
use crate::core::graph::{Context, Graph, GraphModel, Tensor};
use crate::core::report::require;
use crate::current::abi::*;
use std::collections::HashSet;

impl Graph {
    /// `accumulator_of` gives for a node and its index the tensor, if any, that its gradient is added to.
    pub fn expand_backward(self, context: Context, accumulator_of: impl Fn(usize, Tensor) -> Option<Tensor>) {
        let has_marked = |flag| self.nodes().any(|node| node.has_flag(flag));
        require!(self.has_grads(), "a backward pass needs a graph that was made with gradients");
        require!(has_marked(TensorFlag::Param), "the graph has nothing to train: call ggml_set_param");
        require!(has_marked(TensorFlag::Loss), "the graph has nothing to minimise: call ggml_set_loss");

        self.clear_grads();
        let mut pass = Pass { context, graph: self, wanted: HashSet::new() };
        for (index, node) in self.nodes().enumerate() {
            if pass.needs_gradient(node) {
                pass.wanted.insert(node);
                let for_loss = || node.has_flag(TensorFlag::Loss).then(|| context.new_tensor(Type::F32, node.shape()));
                let accumulator = accumulator_of(index, node).or_else(for_loss);
                self.set_grads(node, accumulator, accumulator);
            }
        }
        for node in self.nodes().rev() {
            if let Some(grad) = self.grad_of(node) {
                pass.propagate(node, grad);
            }
        }
    }

    /// Sets accumulated gradients and AdamW's moments to 0, and the gradient of each loss to 1.
    pub fn reset_gradients(self) {
        require!(self.has_grads(), "the graph was made without gradients, so it has none to reset");
        for node in self.nodes() {
            if node.op() == Op::OptStepAdamw {
                node.sources().skip(2).take(2).for_each(Tensor::set_zero);
            }
            match self.grad_accumulator(node) {
                Some(seed) if node.has_flag(TensorFlag::Loss) => set_to_one(seed),
                Some(accumulator) => accumulator.set_zero(),
                None => {}
            }
        }
    }
}

fn set_to_one(seed: Tensor) {
    require!(seed.is_scalar() && seed.ty() == Type::F32, "the gradient of a loss must be one f32, and {seed} is not");
    match seed.storage() {
        Some(_) => seed.write_bytes(0, &1f32.to_ne_bytes()),
        None => seed.set_element([0; 4], 1.0),
    }
}

/// One backward pass while it is being built.
struct Pass {
    context: Context,
    graph: Graph,
    /// The losses, the parameters, and all that is computed from them.
    wanted: HashSet<Tensor>,
}

impl Pass {
    /// The sources that `node` passes a gradient to, with their slots.
    fn wanted_sources(&self, node: Tensor) -> impl Iterator<Item = (usize, Tensor)> {
        let sources = (0..GGML_MAX_SRC).filter_map(move |slot| Some((slot, node.source(slot)?)));
        sources.filter(move |&(slot, source)| self.wanted.contains(&source) && depends_smoothly_on(node, slot))
    }

    fn needs_gradient(&self, node: Tensor) -> bool {
        let source = self.wanted_sources(node).next().map(|(_, source)| source);
        let is_marked = node.has_flag(TensorFlag::Param) || node.has_flag(TensorFlag::Loss);
        if node.ty() == Type::I32 || !(is_marked || source.is_some()) {
            return false;
        }
        if let Some(source) = source {
            require!(matches!(source.ty(), Type::F32 | Type::F16), "{source} needs a gradient, but is not f32 or f16");
        }
        let op = node.op();
        require!(
            !node.is_view() || op.is_view_op() || matches!(op, Op::Cpy | Op::SetRows),
            "{op} {node} is in place, and has no gradient"
        );
        true
    }

    fn propagate(&self, node: Tensor, grad: Tensor) {
        let mut rule = Rule::new(self.context, node, grad);
        for (slot, source) in self.wanted_sources(node) {
            let so_far = self.graph.grad_of(source);
            self.accumulate(source, rule.term(slot, source, so_far));
        }
    }

    /// Adds one reader's term to the gradient of `tensor`.
    fn accumulate(&self, tensor: Tensor, term: Term) {
        let Pass { context: ctx, graph, .. } = *self;
        let accumulator = graph.grad_accumulator(tensor);
        // Other sums are left for the allocator to place.
        let placement = Placement::in_place_if(accumulator.is_some());
        let sum = term.added_to(ctx, tensor, graph.grad_of(tensor), placement);
        sum.set_name(&[b"grad for ", tensor.name().as_bytes()]);
        graph.set_grads(tensor, Some(sum), accumulator);
        graph.expand(sum);
    }
}
