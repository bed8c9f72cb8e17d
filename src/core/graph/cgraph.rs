//! A graph: tensors in the order in which they are computed.

use super::{Context, GraphModel, Tensor, ggml_cgraph, ggml_object};
use crate::core::abi::*;
use crate::core::report::{fatal, require};
use std::cell::Cell;
use std::{ptr, slice};

handle! {
    /// A graph in a context, or a view of part of one.
    Graph(ggml_cgraph)
}

/// One of a graph's arrays, which C shares. NULL is an empty one.
///
/// # Safety
/// `start` is NULL or has `len` entries that have the layout of `T`, and they outlive the slice.
#[inline]
pub unsafe fn cells<'a, C, T>(start: *mut C, len: usize) -> &'a [Cell<T>] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start.cast(), len) } }
}

impl Context {
    /// An empty graph with room for `capacity` nodes and as many leaves.
    pub fn new_graph(self, capacity: usize, has_grads: bool) -> Graph {
        let graph = || {
            let base = self.try_reserve(ObjectType::Graph, Graph::lay_out(ptr::null_mut(), capacity, has_grads)?.1)?;
            // SAFETY: the reserved bytes hold the header and its arrays.
            unsafe {
                base.cast::<ggml_cgraph>().write(Graph::lay_out(base, capacity, has_grads)?.0);
                Graph::from_ptr(base.cast())
            }
        };
        let graph = graph().unwrap_or_else(|| fatal!("the context has no room for a graph of {capacity} nodes"));
        graph.clear();
        graph.clear_grads();
        graph
    }

    /// A copy of `graph` that shares its tensors.
    pub fn dup_graph(self, graph: Graph, force_grads: bool) -> Graph {
        let copy = self.new_graph(graph.capacity(), graph.has_grads() || force_grads);
        graph.copy_to(copy);
        copy
    }
}

impl Graph {
    /// What a graph takes from a context.
    pub fn overhead(capacity: usize, has_grads: bool) -> usize {
        let (_, size) = Graph::lay_out(ptr::null_mut(), capacity, has_grads)
            .unwrap_or_else(|| fatal!("a graph cannot have {capacity} nodes"));
        size_of::<ggml_object>() + size.next_multiple_of(GGML_MEM_ALIGN)
    }

    #[inline]
    pub fn header(self) -> ggml_cgraph {
        // SAFETY: a handle's object is live.
        unsafe { *self.as_ptr() }
    }

    /// # Safety
    /// The header still describes the graph's arrays afterwards, and `change` does not use the graph.
    #[inline]
    pub unsafe fn update(self, change: impl FnOnce(&mut ggml_cgraph)) {
        // SAFETY: a handle's object is live, and no other reference to it is.
        change(unsafe { &mut *self.as_ptr() })
    }

    /// The most nodes, and the most leaves, that it can hold. A view has 0.
    #[inline]
    pub fn capacity(self) -> usize {
        self.outline().capacity
    }

    #[inline]
    pub fn node_count(self) -> usize {
        field!(self, n_nodes) as usize
    }

    #[inline]
    pub fn leaf_count(self) -> usize {
        field!(self, n_leafs) as usize
    }

    /// The nodes, which may be replaced or reordered.
    #[inline]
    pub fn node_cells(&self) -> &[Cell<Tensor>] {
        // SAFETY: the first `n_nodes` entries are live tensors.
        unsafe { cells(self.outline().nodes, self.node_count()) }
    }

    #[inline]
    pub fn node(self, index: usize) -> Tensor {
        let node = self.node_cells().get(index).map(Cell::get);
        node.unwrap_or_else(|| fatal!("a graph of {} nodes has no node {}", self.node_count(), index as isize))
    }

    #[inline]
    pub fn nodes(self) -> impl DoubleEndedIterator<Item = Tensor> + ExactSizeIterator + Clone {
        let nodes = self.outline().nodes;
        // SAFETY: the first `n_nodes` entries are live tensors.
        (0..self.node_count()).map(move |i| unsafe { *nodes.add(i).cast::<Tensor>() })
    }

    #[inline]
    pub fn leafs(self) -> impl DoubleEndedIterator<Item = Tensor> + ExactSizeIterator + Clone {
        let leafs = self.outline().leafs;
        // SAFETY: the first `n_leafs` entries are live tensors.
        (0..self.leaf_count()).map(move |i| unsafe { *leafs.add(i).cast::<Tensor>() })
    }

    pub fn tensor_named(self, name: &[u8]) -> Option<Tensor> {
        self.leafs().chain(self.nodes()).find(|tensor| tensor.name().as_bytes() == name)
    }

    /// Appends a node, without looking at its sources.
    #[inline]
    pub fn push_node(self, node: Tensor) {
        let count = self.node_count();
        require!(count < self.capacity(), "no room for node {node}: the graph is full at {count} nodes");
        // SAFETY: the array has `capacity` entries.
        unsafe {
            self.outline().nodes.add(count).write(node.as_ptr());
            self.update(|header| header.n_nodes += 1);
        }
        self.note_node(count, node);
    }

    #[inline]
    pub fn push_leaf(self, leaf: Tensor) {
        let count = self.leaf_count();
        require!(count < self.capacity(), "no room for leaf {leaf}: the graph is full at {count} leaves");
        // SAFETY: the array has `capacity` entries.
        unsafe {
            self.outline().leafs.add(count).write(leaf.as_ptr());
            self.update(|header| header.n_leafs += 1);
        }
    }

    pub fn has_grads(self) -> bool {
        self.outline().has_grads
    }

    pub fn clear(self) {
        // SAFETY: the arrays stay as they are.
        unsafe { self.update(|header| (header.n_nodes, header.n_leafs) = (0, 0)) };
        self.clear_visits();
    }

    /// Gives `copy` the same nodes, leaves and gradients.
    pub fn copy_to(self, copy: Graph) {
        if self != copy {
            copy.clear();
            self.leafs().for_each(|leaf| copy.push_leaf(leaf));
            self.nodes().for_each(|node| copy.push_node(node));
            self.copy_tables(copy);
        }
    }
}
