//! Lists a graph's work for the kernels, and marks the results that they need not store.

use super::runner::Runner;
use super::{failure, lower, operands};
use crate::abi::*;
use crate::foreign::Outcome;
use crate::graph::{Graph, Tensor};
use rggml_fallible::TryVec;

pub fn lower_into(runner: &mut Runner, graph: Graph) -> Outcome {
    runner.graph.clear();
    runner.origins.clear();
    for node in graph.nodes() {
        if node.op().is_empty() || !node.is_wanted() || node.is_empty() {
            continue;
        }
        let op = if node.data().is_null() { Err("it has no memory") } else { lower::op(node) };
        let op = op.map_err(|refusal| failure(node, refusal, Status::Failed))?;
        if runner.origins.last().is_some_and(|&last| is_read_only_by(graph, last, node)) {
            runner.graph.make_last_private();
        }
        // SAFETY: whoever computes a graph lends it the data of its tensors.
        unsafe { runner.graph.push(op, operands::view(node), operands::views(node))? };
        runner.origins.try_push(node)?;
    }
    Ok(())
}

/// Whether nobody but `reader` can tell if `tensor` was written.
///
/// The allocator reuses a tensor's memory after its last reader, so callers cannot rely on it. They can on memory of
/// their own, on an output, and on the sources of the last node, which is where an eval callback stops a graph.
fn is_read_only_by(graph: Graph, tensor: Tensor, reader: Tensor) -> bool {
    // Nothing else is fused, and the rest of the test is not free.
    matches!((tensor.op(), reader.op()), (Op::MulMat, Op::SoftMax) | (Op::SoftMax, Op::MulMat))
        && tensor.buffer().is_some_and(|buffer| buffer.usage() == BufferUsage::Compute)
        && tensor.view_source().is_none()
        && !tensor.has_flag(TensorFlag::Output)
        && reader.sources().any(|source| source == tensor)
        && graph.use_count(tensor) == Some(1)
        && graph.nodes().next_back() != Some(reader)
        && !graph.leafs().any(|leaf| leaf.view_source() == Some(tensor))
}
