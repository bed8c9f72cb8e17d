//! Adds a tensor to a graph, after everything that it is computed from.

use super::tensor::HAS_COMPUTE_FLAG;
use super::{Graph, GraphModel, Tensor, TensorModel};
use crate::core::abi::*;

/// A tensor whose sources are being walked. The walk keeps its own stack, as graphs are deep and threads' stacks small.
struct Visit {
    tensor: Tensor,
    /// A bit for each source that is still to be walked.
    pending: u16,
    /// A tensor that the graph already has is walked only to flag what an earlier walk left uncomputed.
    is_new: bool,
}

impl Visit {
    #[inline]
    fn next_source(&mut self, right_to_left: bool) -> Option<Tensor> {
        let last = self.pending.checked_ilog2()?;
        let index = if right_to_left && self.is_new { last } else { self.pending.trailing_zeros() };
        self.pending &= !(1 << index);
        self.tensor.source(index as usize)
    }
}

impl Graph {
    /// Adds `tensor` and what it needs, to be computed.
    pub fn expand(self, tensor: Tensor) {
        self.add_subgraph(tensor, true);
    }

    /// Adds `root` and what it needs. Without `compute` they only take their places in the order.
    pub fn add_subgraph(self, root: Tensor, compute: bool) {
        self.walk(self.enter(root, compute, false), compute);
    }

    fn walk(self, mut current: Visit, compute: bool) {
        let right_to_left = self.outline().is_right_to_left;
        let mut waiting = Vec::new();
        loop {
            if let Some(source) = current.next_source(right_to_left) {
                if current.is_new || !source.is_wanted() {
                    let next = self.enter(source, compute, current.is_new);
                    // This has no way to fail, so with no memory it uses the thread's stack after all.
                    match waiting.try_reserve(if waiting.is_empty() { 32 } else { 1 }) {
                        Ok(()) => waiting.push(std::mem::replace(&mut current, next)),
                        Err(_) => self.walk(next, compute),
                    }
                }
                continue;
            }
            if current.is_new {
                self.append(current.tensor);
            }
            let Some(reader) = waiting.pop() else { return };
            current = reader;
        }
    }

    #[inline]
    fn enter(self, tensor: Tensor, compute: bool, counts_as_use: bool) -> Visit {
        // Leaves are not written to, as threads may share weights.
        if HAS_COMPUTE_FLAG && compute && tensor.is_computed() {
            tensor.set_flag(TensorFlag::Compute);
        }
        let is_new = self.visit(tensor, counts_as_use.into());
        let present = tensor.source_slots().iter().rfold(0, |bits, source| bits << 1 | u16::from(source.is_some()));
        Visit { tensor, pending: if is_new || compute { present } else { 0 }, is_new }
    }

    #[inline]
    fn append(self, tensor: Tensor) {
        let (prefix, number) = if tensor.is_leaf() {
            self.push_leaf(tensor);
            (b"leaf_", self.leaf_count() - 1)
        } else {
            self.push_node(tensor);
            (b"node_", self.node_count() - 1)
        };
        if !tensor.has_name() {
            tensor.name_by_number(prefix, number as u32);
        }
    }
}
