//! Tells a backend whether it may compute several nodes as one.

use crate::core::graph::{Graph, Tensor, TensorModel};
use crate::current::abi::*;
use std::iter::{successors, zip};

impl Graph {
    /// Whether the nodes at `indices` have the ops `ops`, and all but those at `outputs` are read only by each other.
    pub fn can_fuse(self, indices: &[c_int], ops: &[ggml_op], outputs: &[c_int]) -> bool {
        if indices.iter().any(|&index| index as usize >= self.node_count()) {
            return false;
        }
        let nodes = indices.iter().map(|&index| self.node(index as usize));
        let is_internal = |position: usize, node: Tensor| {
            let readers = nodes.clone().skip(position + 1).flat_map(Tensor::sources).filter(|&source| source == node);
            // Others may read a view's data through its owner.
            let mut owners = successors(node.view_source(), |owner| owner.view_source());
            !node.has_flag(TensorFlag::Output)
                && readers.count() == self.use_count(node).unwrap_or(0)
                && owners.all(|owner| is_constant(owner) || nodes.clone().any(|node| node == owner))
        };
        zip(nodes.clone(), ops).enumerate().all(|(position, (node, &op))| {
            node.raw_op() == op
                && node.is_wanted()
                && (outputs.contains(&indices[position]) || is_internal(position, node))
        })
    }
}

fn is_constant(tensor: Tensor) -> bool {
    tensor.buffer().is_some_and(|buffer| buffer.usage() == BufferUsage::Weights) && !tensor.has_flag(TensorFlag::Param)
}
