//! A graph is one struct of fixed size, which C keeps wherever it likes and copies by assignment.

use crate::core::graph::{Graph, GraphModel, Outline, Tensor, cells};
use crate::early::abi::*;
use std::cell::Cell;
use std::{mem, slice};

/// A graph to return by value, after `fill` has been given it empty.
pub fn graph_value(fill: impl FnOnce(Graph)) -> ggml_cgraph {
    // SAFETY: all zeros is an empty graph.
    let mut value = ggml_cgraph { n_threads: GGML_DEFAULT_N_THREADS as c_int, ..unsafe { mem::zeroed() } };
    // SAFETY: the graph outlives the call.
    fill(unsafe { argument(&raw mut value, "a local") });
    value
}

impl Graph {
    /// What was each node's gradient when it was listed.
    pub fn listed_grads(&self) -> &[Cell<Option<Tensor>>] {
        // SAFETY: a handle's object is live, and has an entry for each node.
        unsafe { cells(&raw mut (*self.as_ptr()).grads, self.node_count()) }
    }

    pub fn threads(self) -> c_int {
        field!(self, n_threads)
    }

    pub fn set_threads(self, count: c_int) {
        // SAFETY: the arrays stay as they are.
        unsafe { self.update(|header| header.n_threads = count) }
    }
}

// SAFETY: the arrays lie within the struct, and each has `GGML_MAX_NODES` entries.
unsafe impl GraphModel for Graph {
    fn lay_out(_base: *mut u8, capacity: usize, _has_grads: bool) -> Option<(ggml_cgraph, usize)> {
        (capacity <= GGML_MAX_NODES).then(|| (graph_value(drop), size_of::<ggml_cgraph>()))
    }

    #[inline]
    fn outline(self) -> Outline {
        let header = self.as_ptr();
        // SAFETY: a handle's object is live.
        let [nodes, leafs] = unsafe { [&raw mut (*header).nodes, &raw mut (*header).leafs] }.map(|array| array.cast());
        Outline { nodes, leafs, capacity: GGML_MAX_NODES, has_grads: true, is_right_to_left: false }
    }

    /// There is no room for a set, so this searches the lists. As integers, they are compared many at a time.
    fn visit(self, tensor: Tensor, _uses: u8) -> bool {
        let Outline { nodes, leafs, .. } = self.outline();
        let has = |list: *mut *mut ggml_tensor, len| {
            // SAFETY: so many entries are in use, and nothing changes them meanwhile.
            unsafe { slice::from_raw_parts(list.cast::<usize>(), len) }.contains(&tensor.as_ptr().addr())
        };
        let is_listed_leaf = !tensor.is_computed() && has(leafs, self.leaf_count());
        !is_listed_leaf && !has(nodes, self.node_count())
    }

    fn clear_visits(self) {}

    fn note_node(self, index: usize, node: Tensor) {
        self.listed_grads()[index].set(node.grad());
    }

    fn grad_of(self, tensor: Tensor) -> Option<Tensor> {
        tensor.grad()
    }

    fn clear_grads(self) {
        self.listed_grads().iter().for_each(|entry| entry.set(None));
    }

    fn copy_tables(self, copy: Graph) {
        copy.set_threads(self.threads());
        copy.listed_grads().iter().zip(self.listed_grads()).for_each(|(entry, grad)| entry.set(grad.get()));
    }
}
