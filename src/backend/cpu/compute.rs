//! Computing a C graph.

use super::runner::{self, Runner};
use super::{ThreadPool, features, lower, numa, operands, profile};
use crate::abi::*;
use crate::buffer::{Outcome, adopt};
use crate::graph::{Graph, Operands, Tensor};
use crate::report::{log, require};
use rggml_cpu::{Error, Failure, Settings};
use rggml_fallible::TryVec;
use std::fmt::Display;

/// Without a positive `threads`, a plan uses all of the pool's, or else ggml's default number.
pub fn plan(threads: c_int, pool: Option<ThreadPool>) -> ggml_cplan {
    let default = || pool.map_or(GGML_DEFAULT_N_THREADS as c_int, ThreadPool::thread_count);
    ggml_cplan {
        n_threads: if threads > 0 { threads } else { default() },
        threadpool: pool.into_c(),
        ..Default::default()
    }
}

pub fn compute(graph: Graph, plan: ggml_cplan) -> Outcome {
    require!(plan.n_threads > 0, "a plan needs a thread, and this one has {}", plan.n_threads);
    let pool: Option<ThreadPool> = adopt(plan.threadpool);
    let threads = plan.n_threads.min(pool.map_or(GGML_MAX_N_THREADS as c_int, ThreadPool::thread_count));
    #[cfg(use_ref)]
    let use_reference = plan.use_ref;
    #[cfg(not(use_ref))]
    let use_reference = false;
    let settings = Settings { threads: threads as usize, isa: features::isa(), use_reference };
    // SAFETY: C gave us the callback with its data.
    let mut should_stop = || plan.abort_callback.is_some_and(|callback| unsafe { callback(plan.abort_callback_data) });

    let mut runner = pool.map_or_else(runner::take_shared, ThreadPool::take_runner)?;
    let _placed = numa::place_caller();
    let outcome = lower_into(&mut runner, graph).and_then(|()| {
        let Runner { executor, graph, origins, .. } = &mut *runner;
        let mut timings = profile::is_on().then(Vec::new);
        let result = executor.run(graph, settings, &mut should_stop, timings.as_mut());
        if let Some(timings) = timings {
            profile::record(graph, origins, &timings);
        }
        result.map_err(|Failure { node, error }| match error {
            Error::Aborted => Status::Aborted,
            Error::NoScratch { .. } | Error::NoMemory(_) => failure(origins[node], error, Status::AllocFailed),
            _ => failure(origins[node], error, Status::Failed),
        })
    });
    match pool {
        Some(pool) => pool.return_runner(runner),
        None => runner::return_shared(runner),
    }
    outcome
}

fn lower_into(runner: &mut Runner, graph: Graph) -> Outcome {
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

#[cold]
fn failure(node: Tensor, cause: impl Display, status: Status) -> Status {
    let (op, operands) = (node.op_description().to_string_lossy(), Operands(node.source_slots()));
    log!(Error, "cannot compute {node} = {op}({operands}): {cause}");
    status
}
