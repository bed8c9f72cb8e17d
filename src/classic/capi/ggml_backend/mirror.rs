//! Copying graphs and comparing backends.

use crate::classic::alloc::mirror::{self, Mirror};
use crate::classic::capi::prelude::*;

/// Copies an allocated graph and its data to a backend. Every field is NULL if there is no memory.
#[export]
pub fn ggml_backend_graph_copy(backend: Backend, graph: Graph) -> ggml_backend_graph_copy {
    Mirror::new(graph, backend).map(Mirror::into_raw).unwrap_or_default()
}

/// Frees the copy of a graph.
#[export]
pub fn ggml_backend_graph_copy_free(copy: ggml_backend_graph_copy) {
    // SAFETY: the caller gives up a copy that we made.
    drop(unsafe { Mirror::from_raw(copy) })
}

/// Computes a graph on `backend1` and a copy on `backend2`, and shows `callback` each pair of nodes.
/// In the releases that return something, it gives false if there is no memory, or a backend fails.
#[export]
pub fn ggml_backend_compare_graph_backend(
    backend1: Backend,
    backend2: Backend,
    graph: Graph,
    callback: ggml_backend_eval_callback,
    user_data: *mut c_void,
) -> Computed {
    // SAFETY: the caller gives a callback with its data.
    mirror::compare([backend1, backend2], graph, &[], unsafe { Hook::new(callback, user_data) }).into_c()
}
