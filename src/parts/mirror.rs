//! Copies a graph with its data to another backend, and compares the two backends on it.

use super::{Backend, allocate_all, ggml_backend_eval_callback, ggml_backend_graph_copy};
use crate::core::abi::*;
use crate::core::graph::{Context, Graph, TENSOR_OVERHEAD, Tensor, TensorModel};
use crate::core::report::{fatal, log, logged, require};
use rggml_fallible::{Allocated, TryMap, TryVec, try_vec};
use rustc_hash::FxHashMap;
use std::mem;

/// Owns a copy of a graph, or the parts of one that exist so far.
pub struct Mirror(ggml_backend_graph_copy);

impl Drop for Mirror {
    fn drop(&mut self) {
        let ggml_backend_graph_copy { buffer, ctx_allocated, ctx_unallocated, .. } = self.0;
        // SAFETY: the mirror owns its buffer and contexts.
        unsafe {
            buffer.adopt().inspect(|buffer| buffer.free());
            [ctx_allocated, ctx_unallocated]
                .into_iter()
                .filter_map(|context| context.adopt())
                .for_each(|context| context.free());
        }
    }
}

/// Every tensor that the nodes depend on, each after its owner and operands.
fn dependency_order(graph: Graph) -> Allocated<Vec<Tensor>> {
    let (mut order, mut seen) = (Vec::new(), FxHashMap::default());
    let mut stack = try_vec(graph.nodes().rev().map(|node| (node, false)))?;
    while let Some((tensor, is_ready)) = stack.pop() {
        if is_ready {
            order.try_push(tensor)?;
        } else if seen.try_put(tensor, ())?.is_none() {
            stack.try_push((tensor, true))?;
            stack.try_extend(tensor.sources().chain(tensor.view_source()).map(|needed| (needed, false)))?;
        }
    }
    Ok(order)
}

impl Mirror {
    /// `None` if there is no memory.
    pub fn new(graph: Graph, backend: Backend) -> Option<Mirror> {
        let originals = logged(dependency_order(graph))?;
        let capacity = graph.capacity().max(graph.node_count());
        let view_count = originals.iter().filter(|tensor| tensor.is_view()).count();
        let mut mirror = Mirror(Default::default());
        let owners_size = (originals.len() - view_count) * TENSOR_OVERHEAD + Graph::overhead(capacity, false);
        let owners = Context::with_capacity(owners_size, true)?;
        mirror.0.ctx_allocated = owners.as_ptr();
        let views = Context::with_capacity(view_count * TENSOR_OVERHEAD, true)?;
        mirror.0.ctx_unallocated = views.as_ptr();

        let mut twins = FxHashMap::<Tensor, Tensor>::default();
        for &original in &originals {
            require!(
                !original.data().is_null() || original.is_empty(),
                "cannot copy a graph: {original} is not allocated"
            );
            let twin = if original.is_view() { views } else { owners }.new_tensor_like(original);
            let twin_of = |tensor: Option<Tensor>| twins.get(&tensor?).copied();
            twin.set_strides(original.strides());
            twin.copy_description(original);
            twin.set_source_slots(original.source_slots().map(twin_of));
            twin.set_view_source(twin_of(original.view_source()));
            twin.set_view_offset(original.view_offset());
            logged(twins.try_put(original, twin))?;
        }

        mirror.0.buffer = allocate_all(owners.tensors(), backend.buffer_type())?.as_ptr();
        let fill = |original: &Tensor| {
            if original.is_view() { twins[original].init_view() } else { twins[original].copy_from(*original) }
        };
        originals.iter().try_for_each(fill).inspect_err(|_| log!(Error, "cannot copy a graph to {backend}")).ok()?;
        let copy = owners.new_graph(capacity, false);
        graph.nodes().for_each(|node| copy.push_node(twins[&node]));
        mirror.0.graph = copy.as_ptr();
        Some(mirror)
    }

    pub fn into_raw(self) -> ggml_backend_graph_copy {
        mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    /// `raw` came from [`Self::into_raw`], or is all NULL.
    pub unsafe fn from_raw(raw: ggml_backend_graph_copy) -> Mirror {
        Mirror(raw)
    }
}

/// Computes `graph` on `first` and a copy on `second`, showing `observer` each pair of nodes until it returns false.
///
/// With `chosen` nodes, the graphs are computed whole, as fusion needs, and all of those are shown.
pub fn compare(
    [first, second]: [Backend; 2],
    graph: Graph,
    chosen: &[Tensor],
    observer: Hook<ggml_backend_eval_callback>,
) -> Outcome {
    let (callback, user_data) = observer.parts();
    let callback = callback.unwrap_or_else(|| fatal!("comparing backends needs a callback"));
    // SAFETY: a hook's function may be called with its data.
    let visit = |index, node: Tensor, twin: Tensor| unsafe {
        callback(index as c_int, node.as_ptr(), twin.as_ptr(), user_data)
    };
    let mirror = Mirror::new(graph, second).ok_or(Status::AllocFailed)?;
    // SAFETY: the mirror outlives the comparison.
    let copy = unsafe { mirror.0.graph.adopt() }.ok_or(Status::AllocFailed)?;
    let pairs = graph.nodes().zip(copy.nodes()).enumerate();
    if chosen.is_empty() {
        for (index, (node, twin)) in pairs {
            first.compute_nodes(graph, index..index + 1)?;
            second.compute_nodes(copy, index..index + 1)?;
            if !node.op().is_view_op() && !visit(index, node, twin) {
                break;
            }
        }
    } else {
        require!(graph.nodes().any(|node| chosen.contains(&node)), "none of the nodes to compare is in the graph");
        first.compute(graph)?;
        second.compute(copy)?;
        for (index, (node, twin)) in pairs.filter(|(_, (node, _))| chosen.contains(node)) {
            visit(index, node, twin);
        }
    }
    Ok(())
}
