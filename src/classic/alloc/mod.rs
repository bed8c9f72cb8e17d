//! Gives tensors their memory: one by one, or for a graph, sharing it among those that are not live together.
//!
//! Callers run a graph through an allocator that only measures, and then again through one with that much memory.

#![allow(non_camel_case_types)]

mod graph;
mod tensors;

pub use graph::allocate_graph;
#[cfg(not(backend_owns_buffers))]
pub use tensors::allocate_all;
pub use tensors::{TensorAllocator, ggml_tallocr};

use crate::abi::c_int;
use crate::graph::{Graph, Tensor};

/// The order in which to allocate a graph.
#[derive(Default)]
pub struct ggml_gallocr {
    /// As [`allocate_graph`] takes it.
    pub sequence: Vec<c_int>,
}

impl ggml_gallocr {
    pub fn allocate(&self, graph: Graph, allocator_of: impl Fn(Tensor) -> TensorAllocator) {
        allocate_graph(&Vec::from_iter(graph.nodes()), &self.sequence, allocator_of);
    }
}

/// An allocator of tensors and one of graphs, as one object.
pub struct ggml_allocr {
    pub tensors: TensorAllocator,
    pub graphs: ggml_gallocr,
}

impl Drop for ggml_allocr {
    fn drop(&mut self) {
        // SAFETY: it owns the allocator.
        unsafe { self.tensors.free() }
    }
}
