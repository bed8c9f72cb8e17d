//! Backends, their memory, and the list of them.

mod buffer;
pub mod cpu;
pub mod host;
#[path = "../../parts/host_memory.rs"]
mod host_memory;
mod kind;
pub mod registry;
mod transfer;

pub use buffer::Buffer;
pub use kind::BufferType;

use super::abi::*;
use crate::classic::vtable::{Verdict, call, try_call};
use crate::core::graph::Graph;
use crate::core::report::fatal;
use std::ffi::CStr;
use std::fmt;
use std::ops::Range;

handle! {
    /// Something that computes graphs.
    Backend(ggml_backend)
}

impl Backend {
    pub fn name(self) -> &'static CStr {
        call!(self, get_name())
    }

    pub fn buffer_type(self) -> BufferType {
        match try_call!(self, get_default_buffer_type()) {
            Some(table) => BufferType::Table(table.unwrap_or_else(|| fatal!("backend {self} has no buffer type"))),
            None if ggml_backend_buffer::HAS_BACKEND => BufferType::Backend(self),
            None => fatal!("a backend does not implement get_default_buffer_type"),
        }
    }

    pub fn synchronize(self) {
        try_call!(self, synchronize());
    }

    /// Returns when the results can be read.
    #[allow(clippy::unit_arg, reason = "early releases return nothing")]
    pub fn compute(self, graph: Graph) -> Outcome {
        let outcome = call!(self, graph_compute(graph)).outcome();
        if !LAST_INTERFACE {
            self.synchronize();
        }
        outcome
    }

    pub fn compute_nodes(self, graph: Graph, nodes: Range<usize>) -> Outcome {
        let mut part = graph.view(nodes);
        // SAFETY: the view outlives the call.
        self.compute(unsafe { argument(&raw mut part, "a local") })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name().to_string_lossy())
    }
}
