//! Graphs.

use crate::core::capi::prelude::*;
use crate::core::report::{fatal, require};

/// Makes a graph with room for `GGML_DEFAULT_GRAPH_SIZE` nodes, and no gradients.
#[export]
pub fn ggml_new_graph(ctx: Context) -> Graph {
    ctx.new_graph(GGML_DEFAULT_GRAPH_SIZE, false)
}

/// Makes a graph with room for `size` nodes and as many leaves, and for their gradients if `grads` is set.
#[export]
pub fn ggml_new_graph_custom(ctx: Context, size: usize, grads: bool) -> Graph {
    ctx.new_graph(size, grads)
}

/// The bytes that `ggml_new_graph` takes from a context.
#[export]
pub fn ggml_graph_overhead() -> usize {
    Graph::overhead(GGML_DEFAULT_GRAPH_SIZE, false)
}

/// The bytes that `ggml_new_graph_custom` takes from a context.
#[export]
pub fn ggml_graph_overhead_custom(size: usize, grads: bool) -> usize {
    Graph::overhead(size, grads)
}

/// Adds a tensor to a graph, after all that it needs and that the graph lacks.
#[export]
pub fn ggml_build_forward_expand(cgraph: Graph, tensor: Tensor) {
    cgraph.expand(tensor);
}

/// Gives a tensor and all that it needs their places in a graph, without marking them to be computed.
#[export]
pub fn ggml_build_forward_order(cgraph: Graph, tensor: Tensor) {
    cgraph.add_subgraph(tensor, false);
}

/// Adds all of `tensors` to a graph, so that its shape stays the same, and computes and returns only `tensors[idx]`.
#[export]
pub fn ggml_build_forward_select(
    cgraph: Graph,
    tensors: *mut *mut ggml_tensor,
    n_tensors: c_int,
    idx: c_int,
) -> Tensor {
    // SAFETY: the caller gives that many tensors.
    let tensors = unsafe { tensor_array(tensors, n_tensors) };
    require!((0..n_tensors).contains(&idx), "cannot select tensor {idx} of {n_tensors}");
    let branch = |i: usize| tensors[i].unwrap_or_else(|| fatal!("tensor {i} of those to select from is NULL"));
    for i in 0..tensors.len() {
        cgraph.add_subgraph(branch(i), i == idx as usize);
    }
    branch(idx as usize)
}

/// Makes a copy of a graph that shares its tensors, with room for gradients if it has them or that is forced.
#[export]
pub fn ggml_graph_dup(
    ctx: Context,
    cgraph: Graph,
    #[cfg(dup_forces_grads)]
    #[otherwise(false)]
    force_grads: bool,
) -> Graph {
    ctx.dup_graph(cgraph, force_grads)
}

/// Replaces the contents of `dst` with those of `src`.
#[export]
pub fn ggml_graph_cpy(src: Graph, dst: Graph) {
    src.copy_to(dst);
}

/// Removes all nodes and leaves.
#[export]
pub fn ggml_graph_clear(cgraph: Graph) {
    cgraph.clear();
}

/// The most nodes that a graph can hold.
#[export]
pub fn ggml_graph_size(cgraph: Graph) -> c_int {
    cgraph.capacity() as c_int
}

/// The number of nodes in a graph.
#[export]
pub fn ggml_graph_n_nodes(cgraph: Graph) -> c_int {
    cgraph.node_count() as c_int
}

/// Node `i`. A negative index counts from the end.
#[export]
pub fn ggml_graph_node(cgraph: Graph, i: c_int) -> Tensor {
    cgraph.node(if i < 0 { i + cgraph.node_count() as c_int } else { i } as usize)
}

/// A graph's array of nodes.
#[export]
pub fn ggml_graph_nodes(cgraph: Graph) -> *mut *mut ggml_tensor {
    cgraph.outline().nodes
}

/// Appends one node, without its sources.
#[export]
pub fn ggml_graph_add_node(cgraph: Graph, tensor: Tensor) {
    cgraph.push_node(tensor);
}

/// The first leaf of that name, or else the first node, or NULL.
#[export]
pub fn ggml_graph_get_tensor(cgraph: ConstGraph, name: Text) -> Option<Tensor> {
    cgraph.tensor_named(name.to_bytes())
}

/// Logs a graph's nodes and leaves.
#[export]
pub fn ggml_graph_print(cgraph: ConstGraph) {
    cgraph.log();
}

/// Writes `gb` to a file in Graphviz's DOT language. `cgraph` is its forward part, or NULL. A failure is logged.
#[export]
pub fn ggml_graph_dump_dot(gb: ConstGraph, cgraph: Option<ConstGraph>, filename: Text) {
    gb.save_dot(cgraph, as_path(filename));
}
