//! The hash set of tensors. Its arrays are the caller's, so its hash and its probing are fixed.

use crate::classic::abi::ggml_hash_set;
use crate::core::graph::{Tensor, cells};
use crate::core::report::fatal;
use std::cell::Cell;

#[derive(Clone, Copy)]
pub struct TensorSet<'a>(&'a [Cell<Option<Tensor>>]);

impl TensorSet<'_> {
    /// # Safety
    /// The array has `raw.size` entries, and outlives the set.
    pub unsafe fn from_raw(raw: ggml_hash_set) -> Self {
        // SAFETY: the caller's promise.
        TensorSet(unsafe { cells(raw.keys, raw.size) })
    }

    /// The slot that holds `tensor`, or is free for it.
    pub fn probe(self, tensor: Tensor) -> Option<usize> {
        let home = tensor.as_ptr().addr().checked_rem(self.0.len())?;
        (home..self.0.len()).chain(0..home).find(|&slot| self.0[slot].get().is_none_or(|member| member == tensor))
    }

    pub fn contains(self, tensor: Tensor) -> bool {
        self.probe(tensor).is_some_and(|slot| self.0[slot].get().is_some())
    }

    /// The tensor's slot, and whether it is new to the set.
    pub fn insert(self, tensor: Tensor) -> (usize, bool) {
        let full = || fatal!("no room for {tensor} in a set of {} tensors: make the graph larger", self.0.len());
        let slot = self.probe(tensor).unwrap_or_else(full);
        (slot, self.0[slot].replace(Some(tensor)).is_none())
    }

    pub fn members(self) -> impl Iterator<Item = Tensor> {
        self.0.iter().filter_map(Cell::get)
    }

    pub fn clear(self) {
        self.0.iter().for_each(|slot| slot.set(None));
    }
}
