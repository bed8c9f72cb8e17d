//! Graphs, their gradients and their files.

use crate::classic::capi::prelude::*;
use crate::classic::graph::file;

/// Marks a tensor that training changes, and gives it a gradient. So does each op that is then built on it.
#[export(instead)]
pub fn ggml_set_param(ctx: Context, tensor: Tensor) {
    ctx.make_param(tensor);
}

/// Adds to `gb`, a copy of `gf`, the nodes that compute each parameter's gradient.
///
/// Set the `grad` of the result to 1 before computing. With `keep`, the nodes first get new gradients.
#[export]
pub fn ggml_build_backward_expand(ctx: Context, gf: Graph, gb: Graph, keep: bool) {
    gf.differentiate_into(ctx, gb, keep);
}

/// Fills `gb` with a backward pass that keeps only `checkpoints` of the forward values. `gb_tmp` is scratch.
#[export]
pub fn ggml_build_backward_gradient_checkpointing(
    ctx: Context,
    gf: Graph,
    gb: Graph,
    gb_tmp: Graph,
    checkpoints: *mut *mut ggml_tensor,
    n_checkpoints: c_int,
) {
    // SAFETY: the caller passes so many tensors.
    let checkpoints = unsafe { tensor_array(checkpoints, n_checkpoints.max(0)) };
    gf.differentiate_from_checkpoints(ctx, gb, gb_tmp, &Vec::from_iter(checkpoints.iter().flatten().copied()));
}

/// Nodes `i0` up to `i1` as a graph that borrows from `cgraph`. It has no leaves.
#[cfg(not(view_in_context))]
#[export]
pub fn ggml_graph_view(cgraph: Graph, i0: c_int, i1: c_int) -> ggml_cgraph {
    cgraph.view(i0 as usize..i1 as usize)
}

/// Nodes `i0` up to `i1` as a graph in `ctx` that borrows from `cgraph`. It has no leaves.
#[cfg(view_in_context)]
#[export]
pub fn ggml_graph_view(ctx: Context, cgraph: Graph, i0: c_int, i1: c_int) -> *mut ggml_cgraph {
    let place = ctx.try_reserve(ObjectType::Graph, size_of::<ggml_cgraph>());
    let place = place
        .unwrap_or_else(|| crate::core::report::fatal!("the context has no room for a view of a graph"))
        .cast::<ggml_cgraph>();
    // SAFETY: the place has that size, and is aligned.
    unsafe { place.write(cgraph.view(i0 as usize..i1 as usize)) };
    place
}

/// Reads a graph that `ggml_graph_export` wrote, and makes two contexts for the caller to free.
/// Returns NULL, and logs why, if it cannot.
#[export]
pub fn ggml_graph_import(
    fname: Text,
    ctx_data: &mut *mut ggml_context,
    ctx_eval: &mut *mut ggml_context,
) -> Option<Graph> {
    file::import(as_path(fname), [ctx_data, ctx_eval])
}
