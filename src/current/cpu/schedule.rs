//! Lists a graph's work for the kernels.

use crate::core::cpu::{Lowered, failure, lower, operands};
use crate::core::graph::{Graph, Tensor};
use crate::current::abi::*;

pub fn lower_into(lowered: &mut Lowered, graph: Graph) -> Outcome {
    let uses = |tensor: Tensor| {
        let is_allocators = tensor.buffer().is_some_and(|buffer| buffer.usage() == BufferUsage::Compute);
        (is_allocators && !tensor.has_flag(TensorFlag::Output)).then(|| graph.use_count(tensor))?
    };
    lowered.update(graph, uses, |nodes, node| {
        let op = if node.data().is_null() { Err("it has no memory") } else { lower::op(node) };
        let op = op.map_err(|refusal| failure(node, refusal, Status::Failed))?;
        // SAFETY: whoever computes a graph lends it the data of its tensors.
        unsafe { nodes.push(op, operands::view(node), operands::views(node, &operands::in_order(node)))? };
        Ok(())
    })
}
