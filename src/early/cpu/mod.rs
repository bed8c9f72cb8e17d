//! Runs a graph on the CPU.

#[path = "../../parts/of_2023/counters.rs"]
mod counters;
mod lower;
#[path = "../../parts/of_2023/lower.rs"]
mod lower_of_2023;

pub use counters::job;

use super::abi::*;
use crate::core::cpu::Job;
use crate::core::cpu::runner::Tenant;
use crate::core::graph::Graph;

/// With no allocator the caller may read any result, so the planner is told of no readers, and skips no write.
pub fn compute(graph: Graph, job: Job, tenant: Option<&Tenant>) -> Outcome {
    let mut extras = Vec::new();
    counters::compute(graph, job, tenant, |lowered, graph| {
        lowered.clear();
        let mut nodes = graph.nodes().filter(|node| !node.op().is_empty() && !node.is_empty());
        // SAFETY: the caller leaves the graph alone while it is computed, and `extras` outlives that.
        nodes.try_for_each(|node| unsafe { lower::Listing::new(lowered, &mut extras, node) }.add())
    })
}
