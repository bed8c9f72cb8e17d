//! Copying graphs and comparing backends.

use super::handles;
use crate::core::report::logged;
use crate::current::backend::mirror::{self, Mirror};
use crate::current::capi::prelude::*;
use rggml_fallible::try_vec;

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

/// Computes a graph on `backend1` and a copy on `backend2`, and shows `callback` each pair of nodes, or only those given.
/// Returns false if there is no memory, or a backend fails.
#[export]
pub fn ggml_backend_compare_graph_backend(
    backend1: Backend,
    backend2: Backend,
    graph: Graph,
    callback: ggml_backend_eval_callback,
    user_data: *mut c_void,
    #[cfg(compare_one_node)]
    #[otherwise(None)]
    test_node: Option<Tensor>,
    #[cfg(compare_some_nodes)]
    #[otherwise(std::ptr::null())]
    test_nodes: *const *const ggml_tensor,
    #[cfg(compare_some_nodes)]
    #[otherwise(0)]
    num_test_nodes: usize,
) -> bool {
    // SAFETY: the caller passes that many nodes.
    let chosen = unsafe { handles(test_nodes.cast::<*mut ggml_tensor>(), num_test_nodes) };
    let Some(chosen) = logged(try_vec(chosen.chain(test_node))) else { return false };
    // SAFETY: the caller gives a callback with its data.
    mirror::compare([backend1, backend2], graph, &chosen, unsafe { Hook::new(callback, user_data) }).is_ok()
}
