//! A graph made of copies of another's tensors.
//!
//! The scheduler writes addresses into the tensors that it is given. A model's three graphs share theirs,
//! so it is given a replica.

use crate::core::graph::{Graph, OwnedContext, TENSOR_OVERHEAD, Tensor, TensorModel};
use std::collections::HashMap;

/// The replica and the context that holds it, or `None` if there is no memory.
pub fn replicate(graph: Graph) -> Option<(OwnedContext, Graph)> {
    let members = || graph.leafs().chain(graph.nodes());
    // The tensor behind a view need not be in the graph.
    let mut copies = HashMap::new();
    let mut pending: Vec<Tensor> = members().collect();
    while let Some(tensor) = pending.pop() {
        copies.try_reserve(1).ok()?;
        if copies.insert(tensor, tensor).is_none() {
            pending.extend(tensor.sources().chain(tensor.view_source()));
        }
    }
    let context = OwnedContext::new(copies.len() * TENSOR_OVERHEAD + Graph::overhead(graph.capacity(), false), true)?;
    for (original, copy) in &mut copies {
        *copy = context.new_tensor_like(*original);
        // SAFETY: both tensors are live, and they are two.
        unsafe { copy.as_ptr().write(original.as_ptr().read()) }
    }
    let copy_of = |tensor| copies[&tensor];
    for copy in copies.values() {
        copy.set_source_slots(copy.source_slots().map(|source| source.map(copy_of)));
        copy.set_view_source(copy.view_source().map(copy_of));
    }
    let replica = context.new_graph(graph.capacity(), false);
    members().for_each(|tensor| replica.expand(copy_of(tensor)));
    Some((context, replica))
}
