//! Lists a graph's work for the kernels.

use crate::core::cpu::runner::Runner;
use crate::core::cpu::{failure, lower, operands};
use crate::core::graph::{Graph, Tensor};
use crate::current::abi::*;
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
        // SAFETY: whoever computes a graph lends it the data of its tensors.
        unsafe { runner.graph.push(op, operands::view(node), operands::views(node))? };
        runner.origins.try_push(node)?;
    }
    let uses = |tensor: Tensor| {
        let is_allocators = tensor.buffer().is_some_and(|buffer| buffer.usage() == BufferUsage::Compute);
        (is_allocators && !tensor.has_flag(TensorFlag::Output)).then(|| graph.use_count(tensor))?
    };
    Ok(runner.find_readers(graph, uses)?)
}
