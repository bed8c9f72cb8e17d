//! Backends, the list of them, and the scheduler that shares a graph among them.

mod assign;
pub mod cpu;
#[cfg(not(backend_owns_buffers))]
pub mod registry;
mod sched;

#[cfg(not(backend_owns_buffers))]
pub use super::alloc::allocate_all;
pub use sched::{Sched, ggml_backend_sched};

use super::abi::*;
use super::buffer::BufferType;
use crate::foreign::{Outcome, adopt, call, label, try_call};
use crate::graph::Graph;
use crate::report::fatal;
use std::ffi::CStr;
use std::fmt;
use std::ops::Range;

handle! {
    /// Something that computes graphs.
    Backend(ggml_backend)
}

impl Backend {
    pub fn name(self) -> &'static CStr {
        label(call!(self, get_name()))
    }

    pub fn buffer_type(self) -> BufferType {
        #[cfg(backend_owns_buffers)]
        return self;
        #[cfg(not(backend_owns_buffers))]
        adopt(call!(self, get_default_buffer_type())).unwrap_or_else(|| fatal!("backend {self} has no buffer type"))
    }

    pub fn synchronize(self) {
        try_call!(self, synchronize());
    }

    /// Returns when the results can be read.
    pub fn compute(self, graph: Graph) -> Outcome {
        #[cfg(named_buffers)]
        return call!(self, graph_compute(graph.as_ptr())).then_some(()).ok_or(Status::Failed);
        #[cfg(not(named_buffers))]
        {
            call!(self, graph_compute(graph.as_ptr()));
            self.synchronize();
            Ok(())
        }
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
