//! Gives tensors their memory: one by one, or for a graph, sharing it among those that are not live together.
//!
//! Callers run a graph through an allocator that only measures, and then again through one with that much memory.

#![allow(non_camel_case_types)]

mod graph;
#[path = "../../parts/mirror.rs"]
pub mod mirror;
#[path = "../../parts/space.rs"]
mod space;
mod tensors;

pub use graph::allocate_graph;
pub use tensors::{TensorAllocator, allocate_all};

use super::backend::Backend;
use crate::classic::abi::{c_int, ggml_backend_eval_callback, ggml_backend_graph_copy};
use crate::core::graph::{Graph, Tensor};

pub type ggml_allocr_t = *mut ggml_allocr;
pub type ggml_gallocr_t = *mut ggml_gallocr;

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
