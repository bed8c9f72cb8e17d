//! A graph: tensors in the order in which they are computed.

use super::{Context, Tensor, TensorSet, ggml_object};
use crate::abi::*;
use crate::report::{fatal, require};
use std::alloc::Layout;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{ptr, slice};

handle! {
    /// A graph in a context, or a view of part of one.
    Graph(ggml_cgraph)
}

/// A value for `uid` that no other graph has had.
pub fn next_uid() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// One of a graph's arrays, which C shares. NULL is an empty one.
///
/// # Safety
/// `start` is NULL or has `len` entries that have the layout of `T`, and they outlive the slice.
#[inline]
unsafe fn cells<'a, C, T>(start: *mut C, len: usize) -> &'a [Cell<T>] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start.cast(), len) } }
}

/// The header of a graph that lies at `base`, and its size with its arrays. `None` if that overflows.
fn lay_out(base: *mut u8, capacity: usize, has_grads: bool) -> Option<(ggml_cgraph, usize)> {
    // The set holds both nodes and leaves.
    let slots = TensorSet::capacity_for(capacity.checked_mul(2)?);
    let pointers = |len| Layout::array::<*mut ggml_tensor>(len).ok();
    let words = |len| Layout::array::<u32>(len).ok();
    let mut whole = Layout::new::<ggml_cgraph>();
    let mut append = |array: Option<Layout>| {
        let offset;
        (whole, offset) = whole.extend(array?).ok()?;
        Some(base.wrapping_add(offset))
    };
    let header = ggml_cgraph {
        size: capacity.try_into().ok()?,
        n_nodes: 0,
        n_leafs: 0,
        nodes: append(pointers(capacity))?.cast(),
        leafs: append(pointers(capacity))?.cast(),
        #[cfg(use_counts)]
        use_counts: append(words(slots))?.cast(),
        grads: if has_grads { append(pointers(slots))?.cast() } else { ptr::null_mut() },
        grad_accs: if has_grads { append(pointers(slots))?.cast() } else { ptr::null_mut() },
        visited_hash_set: ggml_hash_set {
            size: slots,
            keys: append(pointers(slots))?.cast(),
            used: append(words(TensorSet::flag_words(slots)))?.cast(),
        },
        order: GGML_CGRAPH_EVAL_ORDER_LEFT_TO_RIGHT,
        #[cfg(graph_uid)]
        uid: 0,
    };
    Some((header, whole.size()))
}

impl Context {
    /// An empty graph with room for `capacity` nodes and as many leaves.
    pub fn new_graph(self, capacity: usize, has_grads: bool) -> Graph {
        let graph = || {
            let base = self.try_reserve(ObjectType::Graph, lay_out(ptr::null_mut(), capacity, has_grads)?.1)?;
            // SAFETY: the reserved bytes hold the header and its arrays.
            unsafe {
                base.cast::<ggml_cgraph>().write(lay_out(base, capacity, has_grads)?.0);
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
        let (_, size) = lay_out(ptr::null_mut(), capacity, has_grads)
            .unwrap_or_else(|| fatal!("a graph cannot have {capacity} nodes"));
        size_of::<ggml_object>() + size.next_multiple_of(GGML_MEM_ALIGN)
    }

    #[inline]
    pub fn header(self) -> ggml_cgraph {
        // SAFETY: a handle's object is live.
        unsafe { *self.as_ptr() }
    }

    #[inline]
    fn update(self, change: impl FnOnce(&mut ggml_cgraph)) {
        // SAFETY: a handle's object is live, and the changes in this module only assign to fields.
        change(unsafe { &mut *self.as_ptr() })
    }

    /// The most nodes, and the most leaves, that it can hold. A view has 0.
    #[inline]
    pub fn capacity(self) -> usize {
        self.header().size as usize
    }

    #[inline]
    pub fn node_count(self) -> usize {
        self.header().n_nodes as usize
    }

    #[inline]
    pub fn leaf_count(self) -> usize {
        self.header().n_leafs as usize
    }

    /// 0 if it has none.
    pub fn uid(self) -> u64 {
        #[cfg(graph_uid)]
        return self.header().uid;
        #[cfg(not(graph_uid))]
        0
    }

    /// Tells backends that this is not a graph that they have seen.
    pub fn renew_uid(self) {
        #[cfg(graph_uid)]
        self.update(|header| header.uid = next_uid());
    }

    /// The nodes, which may be replaced or reordered.
    #[inline]
    pub fn node_cells(&self) -> &[Cell<Tensor>] {
        // SAFETY: the first `n_nodes` entries are live tensors.
        unsafe { cells(self.header().nodes, self.node_count()) }
    }

    #[inline]
    pub fn node(self, index: usize) -> Tensor {
        let node = self.node_cells().get(index).map(Cell::get);
        node.unwrap_or_else(|| fatal!("a graph of {} nodes has no node {}", self.node_count(), index as isize))
    }

    #[inline]
    pub fn nodes(self) -> impl DoubleEndedIterator<Item = Tensor> + ExactSizeIterator + Clone {
        let nodes = self.header().nodes;
        // SAFETY: the first `n_nodes` entries are live tensors.
        (0..self.node_count()).map(move |i| unsafe { *nodes.add(i).cast::<Tensor>() })
    }

    #[inline]
    pub fn leafs(self) -> impl DoubleEndedIterator<Item = Tensor> + ExactSizeIterator + Clone {
        let leafs = self.header().leafs;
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
        unsafe { self.header().nodes.add(count).write(node.as_ptr()) };
        self.update(|header| header.n_nodes += 1);
    }

    #[inline]
    pub fn push_leaf(self, leaf: Tensor) {
        let count = self.leaf_count();
        require!(count < self.capacity(), "no room for leaf {leaf}: the graph is full at {count} leaves");
        // SAFETY: the array has `capacity` entries.
        unsafe { self.header().leafs.add(count).write(leaf.as_ptr()) };
        self.update(|header| header.n_leafs += 1);
    }

    /// Every tensor that expanding the graph has met. A view has its parent's.
    #[inline]
    pub fn visited(self) -> TensorSet {
        // SAFETY: a graph's set is valid, or has no slots.
        unsafe { TensorSet::from_raw(self.header().visited_hash_set) }
    }

    pub fn has_grads(self) -> bool {
        !self.header().grads.is_null()
    }

    /// The gradients and their accumulators, by slot. Both are empty in a graph without gradients.
    fn grad_tables(&self) -> [&[Cell<Option<Tensor>>]; 2] {
        let header = self.header();
        // SAFETY: each table is NULL, or has a tensor or NULL for each slot.
        [header.grads, header.grad_accs].map(|table| unsafe { cells(table, header.visited_hash_set.size) })
    }

    pub fn grad(self, tensor: Tensor) -> Option<Tensor> {
        self.grad_tables()[0].get(self.visited().slot(tensor)?)?.get()
    }

    pub fn grad_accumulator(self, tensor: Tensor) -> Option<Tensor> {
        self.grad_tables()[1].get(self.visited().slot(tensor)?)?.get()
    }

    pub fn set_grads(self, tensor: Tensor, grad: Option<Tensor>, accumulator: Option<Tensor>) {
        require!(self.has_grads(), "the graph was made without gradients, so it cannot keep that of {tensor}");
        let slot = self.visited().slot(tensor).unwrap_or_else(|| fatal!("{tensor} is not in the graph"));
        let [grads, accumulators] = self.grad_tables();
        grads[slot].set(grad);
        accumulators[slot].set(accumulator);
    }

    pub(super) fn clear_grads(self) {
        let header = self.header();
        for table in [header.grads, header.grad_accs].into_iter().filter(|table| !table.is_null()) {
            // SAFETY: a table has an entry for each slot.
            unsafe { table.write_bytes(0, header.visited_hash_set.size) }
        }
    }

    pub fn clear(self) {
        self.update(|header| (header.n_nodes, header.n_leafs) = (0, 0));
        self.visited().clear();
    }

    /// Some of the nodes, with this graph's use counts and no leaves or gradients. It borrows this graph's arrays.
    pub fn view(self, nodes: Range<usize>) -> ggml_cgraph {
        let count = self.node_count();
        require!(nodes.start <= nodes.end && nodes.end <= count, "a graph of {count} nodes has no nodes {nodes:?}");
        ggml_cgraph {
            size: 0,
            n_nodes: nodes.len() as c_int,
            n_leafs: 0,
            nodes: self.header().nodes.wrapping_add(nodes.start),
            grads: ptr::null_mut(),
            grad_accs: ptr::null_mut(),
            leafs: ptr::null_mut(),
            #[cfg(graph_uid)]
            uid: 0,
            ..self.header()
        }
    }

    /// Gives `copy` the same nodes, leaves, use counts and gradients.
    pub fn copy_to(self, copy: Graph) {
        if self == copy {
            return;
        }
        copy.clear();
        copy.clear_grads();
        let order = self.header().order;
        copy.update(|header| header.order = order);
        self.leafs().for_each(|leaf| copy.push_leaf(leaf));
        self.nodes().for_each(|node| copy.push_node(node));
        for (_, tensor) in self.visited().members() {
            copy.set_use_count(tensor, self.use_count(tensor).unwrap_or(0));
        }
        if self.has_grads() {
            self.nodes().for_each(|node| copy.set_grads(node, self.grad(node), self.grad_accumulator(node)));
        }
    }
}
