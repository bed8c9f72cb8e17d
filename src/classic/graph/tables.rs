//! What a graph keeps beside its nodes and leaves, and where that lies.

use super::TensorSet;
use crate::abi::*;
use crate::graph::{Graph, Tensor, cells, slots_for};
use crate::report::require;
use std::cell::Cell;
use std::ops::Range;
use std::ptr;

/// The header of a graph that lies at `base`, and its size with its arrays. `None` if that overflows.
pub fn lay_out(base: *mut u8, capacity: usize, has_grads: bool) -> Option<(ggml_cgraph, usize)> {
    let slots = slots_for(capacity.checked_mul(2)?);
    let mut end = size_of::<ggml_cgraph>();
    let mut append = |len: usize| {
        let start = base.wrapping_add(end).cast();
        end = end.checked_add(len.checked_mul(size_of::<Tensor>())?)?;
        Some(start)
    };
    let header = ggml_cgraph {
        size: capacity.try_into().ok()?,
        nodes: append(capacity)?,
        leafs: append(capacity)?,
        visited_hash_table: ggml_hash_set { size: slots, keys: append(slots)? },
        grads: if has_grads { append(capacity)? } else { ptr::null_mut() },
        order: GGML_CGRAPH_EVAL_ORDER_LEFT_TO_RIGHT,
        ..Default::default()
    };
    Some((header, end))
}

impl Graph {
    /// Every tensor that expanding the graph has met.
    pub fn visited(&self) -> TensorSet<'_> {
        // SAFETY: a graph's arrays live as long as it does.
        unsafe { TensorSet::from_raw(self.header().visited_hash_table) }
    }

    /// Gives whether the tensor is new to the graph.
    pub fn visit(self, tensor: Tensor, _uses: u8) -> bool {
        self.visited().insert(tensor).1
    }

    pub fn grad(self, tensor: Tensor) -> Option<Tensor> {
        tensor.grad()
    }

    /// What was each node's gradient when it was listed. Empty in a graph without gradients.
    pub fn listed_grads(&self) -> &[Cell<Option<Tensor>>] {
        // SAFETY: a graph's arrays live as long as it does.
        unsafe { cells(self.header().grads, self.node_count()) }
    }

    pub fn note_gradient(self, index: usize, grad: Option<Tensor>) {
        self.listed_grads().get(index).inspect(|entry| entry.set(grad));
    }

    pub fn clear_grads(self) {
        self.listed_grads().iter().for_each(|entry| entry.set(None));
    }

    pub fn reset_gradients(self) {
        require!(self.has_grads(), "the graph was made without gradients, so it has none to reset");
        self.listed_grads().iter().filter_map(Cell::get).for_each(Tensor::set_zero);
    }

    /// Some of the nodes, with no leaves. It borrows this graph's arrays.
    pub fn view(self, nodes: Range<usize>) -> ggml_cgraph {
        let (header, count) = (self.header(), self.node_count());
        require!(nodes.start <= nodes.end && nodes.end <= count, "a graph of {count} nodes has no nodes {nodes:?}");
        ggml_cgraph {
            n_nodes: nodes.len() as c_int,
            nodes: header.nodes.wrapping_add(nodes.start),
            grads: if self.has_grads() { header.grads.wrapping_add(nodes.start) } else { ptr::null_mut() },
            order: header.order,
            ..Default::default()
        }
    }

    /// Gives `copy` the same nodes, leaves and gradients.
    pub fn copy_to(self, copy: Graph) {
        if self == copy {
            return;
        }
        require!(copy.has_grads() || !self.has_grads(), "a graph with gradients cannot be copied to one without");
        copy.clear();
        let order = self.header().order;
        copy.update(|header| header.order = order);
        self.leafs().for_each(|leaf| copy.push_leaf(leaf));
        self.nodes().for_each(|node| copy.push_node(node));
        self.listed_grads().iter().enumerate().for_each(|(index, grad)| copy.note_gradient(index, grad.get()));
        self.visited().members().for_each(|tensor| _ = copy.visited().insert(tensor));
    }
}
