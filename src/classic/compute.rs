//! Runs a graph on the CPU, and keeps its counters.

use super::abi::*;
use super::lower;
use crate::clock;
use crate::cpu::runner::{Runner, Tenant};
use crate::cpu::{self, failure, operands};
use crate::foreign::Outcome;
use crate::graph::{Graph, Tensor};
use crate::report::require;
use rggml_cpu::ops::{Op as Kernel, SoftMax};
use rggml_cpu::{Timing, View};
use rggml_fallible::{Allocated, TryVec};

pub fn plan(threads: c_int) -> ggml_cplan {
    // No function of these releases gives this text, and the linker must keep it.
    std::hint::black_box(cpu::features::BUILD);
    ggml_cplan { n_threads: cpu::plan(threads, None).n_threads, ..Default::default() }
}

pub fn compute(graph: Graph, plan: ggml_cplan) -> Outcome {
    compute_for(None, graph, plan)
}

pub fn compute_for(tenant: Option<&Tenant>, graph: Graph, plan: ggml_cplan) -> Outcome {
    let ggml_cplan { n_threads, abort_callback, abort_callback_data, .. } = plan;
    let clocks = || [clock::microseconds(libc::CLOCK_PROCESS_CPUTIME_ID), clock::now()];
    let start = clocks();
    let plan = crate::abi::ggml_cplan { n_threads, abort_callback, abort_callback_data, ..Default::default() };
    let outcome = cpu::compute_for(tenant, graph, plan);
    let end = clocks();
    graph.nodes().filter(|_| outcome.is_ok()).for_each(|node| node.set_runs(node.runs().wrapping_add(1)));
    graph.update(|header| {
        header.perf_runs = header.perf_runs.wrapping_add(1);
        header.perf_cycles += end[0] - start[0];
        header.perf_time_us += end[1] - start[1];
    });
    outcome
}

/// For a function that has no way to report a failure, and whose caller would go on with results that were never written.
pub fn insist(outcome: Outcome) {
    require!(outcome.is_ok(), "a graph could not be computed; the log says why");
}

pub fn count_runs(origins: &[Tensor], timings: &[Timing]) {
    for timing in timings {
        let node = origins[timing.nodes.end - 1];
        node.set_microseconds(node.microseconds() + timing.duration.as_micros() as i64);
    }
}

/// Lists a graph's work for the kernels, and marks the results that they need not store.
pub fn lower_into(runner: &mut Runner, graph: Graph) -> Outcome {
    runner.graph.clear();
    runner.origins.clear();
    // An eval callback stops a graph at a node, and may read that node's sources.
    let last = graph.nodes().next_back();
    let hands_on = |tensor: Tensor, reader: Tensor, slot| {
        tensor.is_transient() && reader.source(slot) == Some(tensor) && Some(reader) != last
    };
    let mut work = graph.nodes().filter(|node| !node.op().is_empty() && !node.is_empty()).peekable();
    while let Some(mut node) = work.next() {
        // Attention is written with a step that scales its scores in place. The softmax does that for nothing.
        let (input, mut factor) = (node.source(0), 1.0);
        if let Some(known) = lower::known_factor(node).filter(|_| input.is_some_and(|x| x.data() == node.data()))
            && !node.is_view()
            && let Some(soft_max) = work.next_if(|&next| next.op() == Op::SoftMax && hands_on(node, next, 0))
        {
            (node, factor) = (soft_max, known);
        }
        let op = if node.data().is_null() { Err("it has no memory") } else { lower::op(node) };
        let op = match op.map_err(|refusal| failure(node, refusal, Status::Failed))? {
            Kernel::SoftMax(params) => Kernel::SoftMax(SoftMax { scale: params.scale * factor, ..params }),
            other => other,
        };
        let is_handed_on = |&before: &Tensor| match (before.op(), node.op()) {
            (Op::MulMat, Op::SoftMax) => {
                let mask_repeats = node.source(1).is_some_and(|mask| mask.dim(1) < node.dim(1));
                before.is_transient() && input == Some(before) && Some(node) != last && !mask_repeats
            }
            (Op::SoftMax, Op::MulMat) => hands_on(before, node, 1),
            _ => false,
        };
        if runner.origins.last().is_some_and(is_handed_on) {
            runner.graph.make_last_private();
        }
        // SAFETY: the caller has allocated the graph, and leaves it alone while it is computed.
        unsafe { push(&mut runner.graph, op, node)? };
        runner.origins.try_push(node)?;
    }
    Ok(())
}

/// # Safety
/// As for [`View::new`].
unsafe fn push(graph: &mut rggml_cpu::Graph, op: Kernel, node: Tensor) -> Allocated {
    // SAFETY: the caller's promise. The builder has made all three tensors contiguous, with so many elements.
    unsafe {
        let (Op::Conv1dStage1 | Op::Conv2dStage1, [Some(kernel), Some(patches), ..]) = (node.op(), node.source_slots())
        else {
            return graph.push(op, operands::view(node), operands::views(node));
        };
        // Each image's patches are multiplied by the same filters.
        let rank = if node.op() == Op::Conv1dStage1 { 1 } else { 2 };
        let [len, filters, images] = [patches.dim(0), node.dim(rank), node.dim(rank + 1)].map(|len| len as usize);
        let places = patches.row_count() as usize / images;
        let matrices =
            |x: Tensor, [columns, rows]: [usize; 2]| View::contiguous(x.data(), x.ty(), [columns, rows, images, 1]);
        let each = matrices(kernel, [len, filters]);
        let shared = View::new(each.data(), each.ty(), each.shape(), [each.strides()[0], each.strides()[1], 0, 0]);
        graph.push(op, matrices(node, [places, filters]), [Some(matrices(patches, [len, places])), Some(shared)])
    }
}
