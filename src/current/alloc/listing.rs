//! What the graph allocator is asked to allocate.

use crate::core::graph::{Tensor, TensorModel};
use rggml_fallible::{Allocated, TryVec};

#[derive(Clone, Copy)]
pub struct Entry {
    pub tensor: Tensor,
    /// An index into the allocator's buffer types.
    pub buffer: usize,
    /// The step reads the tensor, to copy it elsewhere, and makes nothing.
    pub only_reads: bool,
}

impl Entry {
    pub fn operands(self) -> impl Iterator<Item = Tensor> {
        let mut slots = self.tensor.source_slots();
        if self.only_reads {
            slots.fill(None);
            slots[0] = Some(self.tensor);
        }
        slots.into_iter().flatten()
    }

    pub fn result(self) -> Option<Tensor> {
        (!self.only_reads).then_some(self.tensor)
    }
}

/// The tensors that exist from the start, and the steps in the order in which they run.
#[derive(Default)]
pub struct Listing {
    pub(super) leafs: Vec<Entry>,
    pub(super) steps: Vec<Entry>,
}

impl Listing {
    pub fn clear(&mut self) {
        self.leafs.clear();
        self.steps.clear();
    }

    /// The numbers of leaves and of steps.
    pub fn counts(&self) -> (usize, usize) {
        (self.leafs.len(), self.steps.len())
    }

    pub fn push_leaf(&mut self, tensor: Tensor, buffer: usize) -> Allocated {
        self.leafs.try_push(Entry { tensor, buffer, only_reads: false })
    }

    pub fn push_node(&mut self, tensor: Tensor, buffer: usize) -> Allocated {
        self.steps.try_push(Entry { tensor, buffer, only_reads: false })
    }

    /// Keeps `tensor` live up to here.
    pub fn push_read(&mut self, tensor: Tensor, buffer: usize) -> Allocated {
        self.steps.try_push(Entry { tensor, buffer, only_reads: true })
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.leafs.iter().chain(&self.steps)
    }
}
