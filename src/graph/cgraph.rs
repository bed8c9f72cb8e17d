//! A graph: tensors in the order in which they are computed.

use super::Tensor;
use crate::abi::{ggml_cgraph, handle};

handle! {
    /// A graph in a context, or a view of part of one.
    Graph(ggml_cgraph)
}

impl Graph {
    fn header(self) -> ggml_cgraph {
        // SAFETY: a handle's object is live.
        unsafe { *self.as_ptr() }
    }

    pub fn nodes(self) -> impl DoubleEndedIterator<Item = Tensor> + ExactSizeIterator + Clone {
        let ggml_cgraph { nodes, n_nodes, .. } = self.header();
        // SAFETY: the first `n_nodes` entries are live tensors.
        (0..n_nodes as usize).map(move |i| unsafe { *nodes.add(i).cast::<Tensor>() })
    }

    pub fn leafs(self) -> impl DoubleEndedIterator<Item = Tensor> + ExactSizeIterator + Clone {
        let ggml_cgraph { leafs, n_leafs, .. } = self.header();
        // SAFETY: the first `n_leafs` entries are live tensors.
        (0..n_leafs as usize).map(move |i| unsafe { *leafs.add(i).cast::<Tensor>() })
    }
}
