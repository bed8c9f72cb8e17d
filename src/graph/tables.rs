//! What a graph keeps beside its nodes and leaves, and where that lies.

use super::cgraph::cells;
use super::{Graph, Tensor, TensorSet, slots_for};
use crate::abi::*;
use crate::report::{fatal, require};
use std::alloc::Layout;
use std::cell::Cell;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

/// A value for `uid` that no other graph has had.
pub fn next_uid() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The header of a graph that lies at `base`, and its size with its arrays. `None` if that overflows.
pub(super) fn lay_out(base: *mut u8, capacity: usize, has_grads: bool) -> Option<(ggml_cgraph, usize)> {
    // The set holds both nodes and leaves.
    let slots = slots_for(capacity.checked_mul(2)?);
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

impl Graph {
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

    /// Every tensor that expanding the graph has met. A view has its parent's.
    #[inline]
    pub fn visited(self) -> TensorSet {
        // SAFETY: a graph's set is valid, or has no slots.
        unsafe { TensorSet::from_raw(self.header().visited_hash_set) }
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
