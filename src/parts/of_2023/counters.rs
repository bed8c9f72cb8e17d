//! Runs a graph on the CPU, and keeps its counters and its nodes'.

use crate::core::cpu::runner::Tenant;
use crate::core::cpu::{self, Job, Lowered};
use crate::core::graph::{Graph, Tensor};
use crate::core::system;
use crate::front::abi::*;
use rggml_cpu::Timing;

pub fn job(threads: c_int) -> Job {
    // No function of these releases gives this text, and the linker must keep it.
    std::hint::black_box(cpu::features::BUILD);
    Job { threads, ..Job::default() }.with_some_threads()
}

pub fn compute(
    graph: Graph,
    job: Job,
    tenant: Option<&Tenant>,
    lower_into: impl FnOnce(&mut Lowered, Graph) -> Outcome,
) -> Outcome {
    let clocks = || [system::ticks(), system::now()];
    let start = clocks();
    let outcome = cpu::compute(graph, job, tenant, lower_into, Some(count_runs));
    let end = clocks();
    graph.nodes().filter(|_| outcome.is_ok()).for_each(|node| node.set_runs(node.runs().wrapping_add(1)));
    // SAFETY: only the counters change.
    unsafe {
        graph.update(|header| {
            header.perf_runs = header.perf_runs.wrapping_add(1);
            header.perf_cycles += end[0] - start[0];
            header.perf_time_us += end[1] - start[1];
        })
    };
    outcome
}

fn count_runs(origins: &[Tensor], timings: &[Timing]) {
    for timing in timings {
        let node = origins[timing.nodes[timing.nodes.len() - 1]];
        node.set_microseconds(node.microseconds() + timing.duration.as_micros() as i64);
    }
}
