//! What a graph keeps beside its nodes and leaves, and where that lies.

use super::{TensorSet, slots_for};
use crate::core::graph::{Graph, GraphModel, Outline, Tensor, cells};
use crate::core::report::{fatal, require};
use crate::current::abi::*;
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

impl Graph {
    /// 0 if it has none.
    pub fn uid(self) -> u64 {
        field!(self, uid())
    }

    /// Tells backends that this is not a graph that they have seen.
    pub fn renew_uid(self) {
        // SAFETY: the arrays stay as they are.
        unsafe { self.update(|header| header.set_uid(next_uid())) }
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

    /// Some of the nodes, with this graph's use counts and no leaves or gradients. It borrows this graph's arrays.
    pub fn view(self, nodes: Range<usize>) -> ggml_cgraph {
        let count = self.node_count();
        require!(nodes.start <= nodes.end && nodes.end <= count, "a graph of {count} nodes has no nodes {nodes:?}");
        let mut view = self.header();
        (view.size, view.n_nodes, view.n_leafs) = (0, nodes.len() as c_int, 0);
        view.nodes = view.nodes.wrapping_add(nodes.start);
        [view.grads, view.grad_accs, view.leafs] = [ptr::null_mut(); 3];
        view.set_uid(0);
        view
    }
}

// SAFETY: each array is given its length within the whole, and C's own graphs keep to the same.
unsafe impl GraphModel for Graph {
    fn lay_out(base: *mut u8, capacity: usize, has_grads: bool) -> Option<(ggml_cgraph, usize)> {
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
        let mut header = ggml_cgraph {
            size: capacity.try_into().ok()?,
            order: GGML_CGRAPH_EVAL_ORDER_LEFT_TO_RIGHT,
            ..Default::default()
        };
        (header.nodes, header.leafs) = (append(pointers(capacity))?.cast(), append(pointers(capacity))?.cast());
        if ggml_cgraph::HAS_USE_COUNTS {
            header.set_use_counts(append(words(slots))?.cast());
        }
        if has_grads {
            (header.grads, header.grad_accs) = (append(pointers(slots))?.cast(), append(pointers(slots))?.cast());
        }
        let (keys, used) = (append(pointers(slots))?.cast(), append(words(TensorSet::flag_words(slots)))?.cast());
        header.visited_hash_set = ggml_hash_set { size: slots, keys, used };
        Some((header, whole.size()))
    }

    #[inline]
    fn outline(self) -> Outline {
        let ggml_cgraph { nodes, leafs, size, grads, order, .. } = self.header();
        let is_right_to_left = order == GGML_CGRAPH_EVAL_ORDER_RIGHT_TO_LEFT;
        Outline { nodes, leafs, capacity: size as usize, has_grads: !grads.is_null(), is_right_to_left }
    }

    #[inline]
    fn visit(self, tensor: Tensor, uses: u8) -> bool {
        self.add_uses(tensor, uses)
    }

    fn clear_visits(self) {
        self.visited().clear();
    }

    fn grad_of(self, tensor: Tensor) -> Option<Tensor> {
        self.grad_tables()[0].get(self.visited().slot(tensor)?)?.get()
    }

    fn clear_grads(self) {
        let header = self.header();
        for table in [header.grads, header.grad_accs].into_iter().filter(|table| !table.is_null()) {
            // SAFETY: a table has an entry for each slot.
            unsafe { table.write_bytes(0, header.visited_hash_set.size) }
        }
    }

    fn copy_tables(self, copy: Graph) {
        copy.clear_grads();
        let order = self.header().order;
        // SAFETY: the arrays stay as they are.
        unsafe { copy.update(|header| header.order = order) };
        for (_, tensor) in self.visited().members() {
            copy.set_use_count(tensor, self.use_count(tensor).unwrap_or(0));
        }
        if self.has_grads() {
            self.nodes().for_each(|node| copy.set_grads(node, self.grad_of(node), self.grad_accumulator(node)));
        }
    }
}
