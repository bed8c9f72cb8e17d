//! The functions of `ggml-impl.h`: graphs and sets of tensors, for backends.

use crate::core::report::{fatal, require};
use crate::current::capi::prelude::*;
use crate::current::graph::{TensorSet, next_uid, slots_for};

/// A value for a graph's `uid` that no other graph has had.
#[export]
pub fn ggml_graph_next_uid() -> u64 {
    next_uid()
}

/// Nodes `i0` up to `i1` as a graph that borrows from `cgraph`. It has no leaves or gradients.
#[export]
pub fn ggml_graph_view(cgraph: Graph, i0: c_int, i1: c_int) -> ggml_cgraph {
    cgraph.view(i0 as usize..i1 as usize)
}

/// Whether an op's result may overwrite a source of the same layout.
#[export]
pub fn ggml_op_can_inplace(op: ggml_op) -> bool {
    op.checked().is_some_and(Op::can_inplace)
}

/// Whether the nodes at `node_idxs` have the ops `ops`, and nothing else reads any of them but those at `outputs`.
#[export]
pub fn ggml_can_fuse_subgraph_ext(
    cgraph: ConstGraph,
    node_idxs: *const c_int,
    count: c_int,
    ops: *const ggml_op,
    outputs: *const c_int,
    num_outputs: c_int,
) -> bool {
    require!(num_outputs > 0, "a subgraph to fuse needs an output");
    // SAFETY: the caller gives arrays of those lengths.
    unsafe {
        cgraph.can_fuse(
            array_argument(node_idxs, count, "the nodes to fuse"),
            array_argument(ops, count, "the ops to fuse"),
            array_argument(outputs, num_outputs, "the outputs of a subgraph"),
        )
    }
}

/// The number of slots in a set that holds `min_sz` tensors.
#[export]
pub fn ggml_hash_size(min_sz: usize) -> usize {
    slots_for(min_sz)
}

/// Makes an empty set that holds `size` tensors.
#[export]
pub fn ggml_hash_set_new(size: usize) -> ggml_hash_set {
    let size = slots_for(size);
    // SAFETY: `calloc` takes any sizes.
    let (used, keys) = unsafe {
        (libc::calloc(TensorSet::flag_words(size), size_of::<u32>()), libc::calloc(size, size_of::<Tensor>()))
    };
    if used.is_null() || keys.is_null() {
        // The signature has no way to fail.
        fatal!("no memory for a set of {size} tensors");
    }
    ggml_hash_set { size, used: used.cast(), keys: keys.cast() }
}

/// Empties a set.
#[export]
pub fn ggml_hash_set_reset(hash_set: &mut ggml_hash_set) {
    // SAFETY: the caller gives a valid set.
    unsafe { TensorSet::from_raw(*hash_set) }.clear();
}

/// Frees the arrays of a set from `ggml_hash_set_new`.
#[export]
pub fn ggml_hash_set_free(hash_set: &mut ggml_hash_set) {
    // SAFETY: both came from `calloc`, or are NULL.
    unsafe {
        libc::free(hash_set.used.cast());
        libc::free(hash_set.keys.cast());
    }
}
