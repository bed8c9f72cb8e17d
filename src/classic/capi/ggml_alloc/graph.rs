//! Allocating graphs.

use crate::classic::capi::prelude::*;
use crate::classic::graph::TensorSet;
use crate::core::report::boxed_or_null;

/// An allocator of graphs, or NULL if there is no memory.
#[export]
pub fn ggml_gallocr_new() -> ggml_gallocr_t {
    boxed_or_null(Ok(ggml_gallocr::default()))
}

/// Frees an allocator of graphs. NULL is ignored.
#[export]
pub fn ggml_gallocr_free(galloc: ggml_gallocr_t) {
    if !galloc.is_null() {
        // SAFETY: the caller gives up a box that we made.
        drop(unsafe { Box::from_raw(galloc) });
    }
}

/// Sets the order in which nodes are allocated. Those between two entries of -1 share no memory, and may run at once.
#[export]
pub fn ggml_gallocr_set_parse_seq(galloc: &mut ggml_gallocr, list: *const c_int, n: c_int) {
    // SAFETY: the caller passes so many numbers.
    galloc.sequence = unsafe { array_argument(list, n, "an order of nodes") }.to_vec();
}

/// Gives a graph's tensors memory from `talloc`, reusing it after each one's last reader. Returns the most in use.
#[export]
pub fn ggml_gallocr_alloc_graph(galloc: &mut ggml_gallocr, talloc: TensorAllocator, graph: Graph) -> usize {
    galloc.allocate(graph, |_| talloc);
    talloc.peak()
}

/// The same with an allocator for each tensor, which `hash_node_talloc` has at the tensor's slot in `hash_set`.
#[export]
pub fn ggml_gallocr_alloc_graph_n(
    galloc: &mut ggml_gallocr,
    graph: Graph,
    hash_set: ggml_hash_set,
    hash_node_talloc: *mut ggml_tallocr_t,
) {
    // SAFETY: the caller passes a set, and an array with as many entries.
    galloc.allocate(graph, |tensor| unsafe {
        argument(*hash_node_talloc.add(TensorSet::from_raw(hash_set).insert(tensor).0), "a tensor's allocator")
    });
}
