//! Backward passes, and the gradients that a graph keeps.

use crate::current::capi::prelude::*;

/// Adds the nodes that compute the gradient of the loss for each parameter.
///
/// `grad_accs` is NULL, or has an entry for each node: NULL, or the tensor that its gradient is added to.
#[cfg(backward_accumulators)]
#[export]
pub fn ggml_build_backward_expand(ctx: Context, cgraph: Graph, grad_accs: *mut *mut ggml_tensor) {
    let count = if grad_accs.is_null() { 0 } else { cgraph.header().n_nodes };
    // SAFETY: the caller gives an entry for each node.
    let accumulators = unsafe { tensor_array(grad_accs, count) };
    cgraph.expand_backward(ctx, |index, _| *accumulators.get(index)?);
}

/// Adds to `ctx_compute` the nodes that compute the gradient of the loss for each parameter.
///
/// `ctx_static` gets the gradient of the loss, and with `accumulate` a tensor for each parameter that its gradient is added to.
#[cfg(not(backward_accumulators))]
#[export]
pub fn ggml_build_backward_expand(ctx_static: Context, ctx_compute: Context, cgraph: Graph, accumulate: bool) {
    cgraph.expand_backward(ctx_compute, |_, node| {
        let has_one = node.has_flag(TensorFlag::Loss) || accumulate && node.has_flag(TensorFlag::Param);
        let accumulator = has_one.then(|| ctx_static.new_tensor_like(node))?;
        accumulator.set_name(&[b"grad acc for ", node.name().as_bytes()]);
        Some(accumulator)
    });
}

/// Starts training afresh: gradients become 0, that of the loss 1, and AdamW's moments 0. NULL is ignored.
#[export]
pub fn ggml_graph_reset(cgraph: Option<Graph>) {
    if let Some(graph) = cgraph {
        graph.reset_gradients();
    }
}

/// A node's gradient, or NULL.
#[export]
pub fn ggml_graph_get_grad(cgraph: ConstGraph, node: Option<ConstTensor>) -> Option<Tensor> {
    cgraph.grad_of(node?)
}

/// The tensor that a node's gradient is added to, or NULL.
#[export]
pub fn ggml_graph_get_grad_acc(cgraph: ConstGraph, node: Option<ConstTensor>) -> Option<Tensor> {
    cgraph.grad_accumulator(node?)
}
