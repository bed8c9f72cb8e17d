//! Lists a graph's work for the kernels.

use crate::core::cpu::runner::Runner;
use crate::core::cpu::{failure, lower, operands};
use crate::core::graph::{Graph, Tensor};
use crate::current::abi::*;
use rggml_fallible::TryVec;
use std::mem::offset_of;

pub fn lower_into(runner: &mut Runner, graph: Graph) -> Outcome {
    runner.graph.clear();
    runner.origins.clear();
    let (mut far, mut near) = (graph.nodes().skip(12), graph.nodes().skip(6));
    for node in graph.nodes() {
        // A token's weights have pushed the tensors out of the cache, and waiting for each would be most of this work.
        far.next().inspect(|&later| prefetch(later));
        near.next().and_then(|later| later.source(0)).inspect(|&weights| prefetch(weights));
        if node.op().is_empty() || !node.is_wanted() || node.is_empty() {
            continue;
        }
        let op = if node.data().is_null() { Err("it has no memory") } else { lower::op(node) };
        let op = op.map_err(|refusal| failure(node, refusal, Status::Failed))?;
        // SAFETY: whoever computes a graph lends it the data of its tensors.
        unsafe { runner.graph.push(op, operands::view(node), operands::views(node, &operands::in_order(node)))? };
        runner.origins.try_push(node)?;
    }
    let uses = |tensor: Tensor| {
        let is_allocators = tensor.buffer().is_some_and(|buffer| buffer.usage() == BufferUsage::Compute);
        (is_allocators && !tensor.has_flag(TensorFlag::Output)).then(|| graph.use_count(tensor))?
    };
    Ok(runner.find_readers(graph, uses)?)
}

/// Asks for the fields that lowering reads, which come before the name. A tensor may start anywhere in a cache line.
#[inline]
fn prefetch(tensor: Tensor) {
    let lines = (0..offset_of!(ggml_tensor, name) + 63).step_by(64);
    lines.for_each(|offset| rggml_cpu::prefetch(tensor.as_ptr().cast::<u8>().wrapping_add(offset)));
}
