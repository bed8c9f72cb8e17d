//! How many operands in a graph are one tensor. A result that one node alone reads may be fused away.

use super::{Graph, Tensor};

#[cfg(use_counts)]
impl Graph {
    /// Adds a tensor to the set, and `uses` to its count. Gives whether it is new.
    #[inline]
    pub(super) fn visit(self, tensor: Tensor, uses: u8) -> bool {
        let (slot, is_new) = self.visited().insert(tensor);
        // SAFETY: there is a count for each slot. That of a free slot is uninitialised, and is not read.
        unsafe {
            let count = self.header().use_counts.add(slot);
            count.write(if is_new { 0 } else { *count } + i32::from(uses));
        }
        is_new
    }

    /// For a view, the count in its parent. `None` if that was never counted.
    #[inline]
    pub fn use_count(self, tensor: Tensor) -> Option<usize> {
        let slot = self.visited().slot(tensor).filter(|_| !self.header().use_counts.is_null())?;
        // SAFETY: there is a count for each slot, written when the slot was taken.
        Some(unsafe { *self.header().use_counts.add(slot) } as usize)
    }

    /// For a graph that is put together node by node.
    pub fn set_use_count(self, tensor: Tensor, count: usize) {
        // SAFETY: there is a count for each slot.
        unsafe { self.header().use_counts.add(self.visited().insert(tensor).0).write(count as i32) }
    }
}

#[cfg(not(use_counts))]
super::tensor::fields! {
    padding: u8, get own_use_count set set_own_use_count;
}

/// These graphs have no room for counts, so a computed tensor keeps its own, in its padding.
/// That is its count over every graph that it has been in, which may prevent a fusion and cannot allow a wrong one.
#[cfg(not(use_counts))]
impl Graph {
    #[inline]
    pub(super) fn visit(self, tensor: Tensor, uses: u8) -> bool {
        // Leaves are not written to, as threads may share weights.
        if uses > 0 && tensor.is_computed() {
            tensor.set_own_use_count(tensor.own_use_count().saturating_add(uses));
        }
        self.visited().insert(tensor).1
    }

    #[inline]
    pub fn use_count(self, tensor: Tensor) -> Option<usize> {
        tensor.is_computed().then(|| tensor.own_use_count().into())
    }

    pub fn set_use_count(self, tensor: Tensor, _count: usize) {
        self.visited().insert(tensor);
    }
}
