//! What a graph keeps beside its nodes and leaves, and where that lies.

use super::{TensorSet, slots_for};
use crate::classic::abi::*;
use crate::core::graph::{Graph, GraphModel, Outline, Tensor, cells};
use crate::core::report::require;
use std::cell::Cell;
use std::ops::Range;
use std::ptr;

impl Graph {
    /// Every tensor that expanding the graph has met.
    pub fn visited(&self) -> TensorSet<'_> {
        // SAFETY: a graph's arrays live as long as it does.
        unsafe { TensorSet::from_raw(self.header().visited_hash_table) }
    }

    /// What was each node's gradient when it was listed. Empty in a graph without gradients.
    pub fn listed_grads(&self) -> &[Cell<Option<Tensor>>] {
        // SAFETY: a graph's arrays live as long as it does.
        unsafe { cells(self.header().grads, self.node_count()) }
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
}

// SAFETY: each array is given its length within the whole, and C's own graphs keep to the same.
unsafe impl GraphModel for Graph {
    fn lay_out(base: *mut u8, capacity: usize, has_grads: bool) -> Option<(ggml_cgraph, usize)> {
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

    #[inline]
    fn outline(self) -> Outline {
        let ggml_cgraph { nodes, leafs, size, grads, order, .. } = self.header();
        let is_right_to_left = order == GGML_CGRAPH_EVAL_ORDER_RIGHT_TO_LEFT;
        Outline { nodes, leafs, capacity: size as usize, has_grads: !grads.is_null(), is_right_to_left }
    }

    fn visit(self, tensor: Tensor, _uses: u8) -> bool {
        self.visited().insert(tensor).1
    }

    fn clear_visits(self) {
        self.visited().clear();
    }

    fn note_node(self, index: usize, node: Tensor) {
        self.listed_grads().get(index).inspect(|entry| entry.set(node.grad()));
    }

    fn grad_of(self, tensor: Tensor) -> Option<Tensor> {
        tensor.grad()
    }

    fn clear_grads(self) {
        self.listed_grads().iter().for_each(|entry| entry.set(None));
    }

    fn copy_tables(self, copy: Graph) {
        require!(copy.has_grads() || !self.has_grads(), "a graph with gradients cannot be copied to one without");
        let order = self.header().order;
        // SAFETY: the arrays stay as they are.
        unsafe { copy.update(|header| header.order = order) };
        copy.listed_grads().iter().zip(self.listed_grads()).for_each(|(entry, grad)| entry.set(grad.get()));
        self.visited().members().for_each(|tensor| _ = copy.visited().insert(tensor));
    }
}
