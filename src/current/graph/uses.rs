//! How many operands in a graph are one tensor. A result that one node alone reads may be fused away.
//!
//! Where graphs have no room for counts, a computed tensor keeps its own, in its padding. That is its count over every
//! graph that it has been in, which may prevent a fusion and cannot allow a wrong one.

use crate::core::graph::{Graph, Tensor, fields};
use crate::current::abi::ggml_cgraph;

const IN_GRAPH: bool = ggml_cgraph::HAS_USE_COUNTS;

impl Tensor {
    fields!(padding: u8, get own_use_count set set_own_use_count;);
}

impl Graph {
    /// Adds a tensor to the set, and `uses` to its count. Gives whether it is new.
    #[inline]
    pub(super) fn add_uses(self, tensor: Tensor, uses: u8) -> bool {
        let (slot, is_new) = self.visited().insert(tensor);
        if IN_GRAPH {
            // SAFETY: there is a count for each slot. That of a free slot is uninitialised, and is not read.
            unsafe {
                let count = self.header().use_counts().add(slot);
                count.write(if is_new { 0 } else { *count } + i32::from(uses));
            }
        } else if uses > 0 && tensor.is_computed() {
            // Leaves are not written to, as threads may share weights.
            tensor.set_own_use_count(tensor.own_use_count().saturating_add(uses));
        }
        is_new
    }

    /// For a view, the count in its parent. `None` if that was never counted.
    #[inline]
    pub fn use_count(self, tensor: Tensor) -> Option<usize> {
        if !IN_GRAPH {
            return tensor.is_computed().then(|| tensor.own_use_count().into());
        }
        let counts = self.header().use_counts();
        let slot = self.visited().slot(tensor).filter(|_| !counts.is_null())?;
        // SAFETY: there is a count for each slot, written when the slot was taken.
        Some(unsafe { *counts.add(slot) } as usize)
    }

    /// For a graph that is put together node by node.
    pub fn set_use_count(self, tensor: Tensor, count: usize) {
        let (slot, _) = self.visited().insert(tensor);
        if IN_GRAPH {
            // SAFETY: there is a count for each slot.
            unsafe { self.header().use_counts().add(slot).write(count as i32) }
        }
    }
}
