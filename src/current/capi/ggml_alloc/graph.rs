//! The graph allocator.

use crate::core::report::{boxed_or_null, logged};
use crate::current::alloc::{GraphAllocator, Listing, ggml_gallocr, ggml_gallocr_t};
use crate::current::capi::ggml_backend::{handles, write_sizes};
use crate::current::capi::prelude::*;
use std::{iter, ptr};

/// # Safety
/// Each array is NULL, or as long as the graph's nodes or leaves.
unsafe fn list(graph: Graph, node_buffers: *const c_int, leaf_buffers: *const c_int) -> Option<Listing> {
    let buffer = |buffers: *const c_int, index| {
        // SAFETY: the caller's promise.
        if buffers.is_null() { 0 } else { unsafe { *buffers.add(index) as usize } }
    };
    let mut listing = Listing::default();
    logged(
        graph.leafs().enumerate().try_for_each(|(index, leaf)| listing.push_leaf(leaf, buffer(leaf_buffers, index))),
    )?;
    logged(
        graph.nodes().enumerate().try_for_each(|(index, node)| listing.push_node(node, buffer(node_buffers, index))),
    )?;
    Some(listing)
}

fn list_in_one_buffer(graph: Graph) -> Option<Listing> {
    // SAFETY: there are no arrays.
    unsafe { list(graph, ptr::null(), ptr::null()) }
}

/// Makes a graph allocator with one buffer type. Returns NULL if there is no memory.
#[export]
pub fn ggml_gallocr_new(buft: BufferType) -> ggml_gallocr_t {
    boxed_or_null(GraphAllocator::new(iter::once(buft)))
}

/// Makes a graph allocator with several buffer types. Equal types share their memory.
#[export]
pub fn ggml_gallocr_new_n(bufts: *mut ggml_backend_buffer_type_t, n_bufs: c_int) -> ggml_gallocr_t {
    // SAFETY: the caller passes that many types.
    let kinds = unsafe { handles(bufts, n_bufs.max(0) as usize) };
    boxed_or_null(GraphAllocator::new(kinds))
}

/// Frees a graph allocator and its buffers. NULL is ignored.
#[export]
pub fn ggml_gallocr_free(galloc: ggml_gallocr_t) {
    if !galloc.is_null() {
        // SAFETY: the caller gives up a box of ours.
        drop(unsafe { Box::from_raw(galloc) });
    }
}

/// Grows the buffers to hold a graph, which is left unchanged. Returns false if there is no memory.
#[export]
pub fn ggml_gallocr_reserve(galloc: &mut ggml_gallocr, graph: Graph) -> bool {
    list_in_one_buffer(graph).is_some_and(|listing| galloc.reserve(&listing).is_ok())
}

/// Writes the size that `ggml_gallocr_reserve_n` would need for each buffer type to `sizes`, or `SIZE_MAX` if there is no memory to plan in.
#[export]
pub fn ggml_gallocr_reserve_n_size(
    galloc: &mut ggml_gallocr,
    graph: Graph,
    node_buffer_ids: *const c_int,
    leaf_buffer_ids: *const c_int,
    sizes: *mut usize,
) {
    // SAFETY: the caller passes NULL, or an index for each node and each leaf.
    let listing = unsafe { list(graph, node_buffer_ids, leaf_buffer_ids) };
    // SAFETY: the caller has room for a size for each buffer type.
    unsafe { write_sizes(sizes, galloc.measure(listing.as_ref())) }
}

/// `ggml_gallocr_reserve` with the index of a buffer type for each node and leaf. NULL means the first for all.
#[export]
pub fn ggml_gallocr_reserve_n(
    galloc: &mut ggml_gallocr,
    graph: Graph,
    node_buffer_ids: *const c_int,
    leaf_buffer_ids: *const c_int,
) -> bool {
    // SAFETY: the caller passes NULL, or an index for each node and each leaf.
    let listing = unsafe { list(graph, node_buffer_ids, leaf_buffer_ids) };
    listing.is_some_and(|listing| galloc.reserve(&listing).is_ok())
}

/// Gives memory to a graph's tensors, in place of the last graph's. Outputs keep theirs to the end; other tensors may be
/// overwritten once read. Returns false if there is no memory, or if there are several buffer types and the graph does
/// not fit what was reserved.
#[export]
pub fn ggml_gallocr_alloc_graph(galloc: &mut ggml_gallocr, graph: Graph) -> bool {
    list_in_one_buffer(graph).is_some_and(|listing| galloc.allocate(&listing).is_ok())
}

/// The bytes allocated for one buffer type. Of equal types, the first counts them all.
#[export]
pub fn ggml_gallocr_get_buffer_size(galloc: &mut ggml_gallocr, buffer_id: c_int) -> usize {
    galloc.buffer_size(buffer_id as usize)
}
