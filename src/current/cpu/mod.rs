//! Runs a graph on the CPU.

mod schedule;

use crate::core::abi::Outcome;
use crate::core::cpu::Job;
use crate::core::cpu::runner::Tenant;
use crate::core::graph::Graph;

pub fn compute(graph: Graph, job: Job, tenant: Option<&Tenant>) -> Outcome {
    crate::core::cpu::compute(graph, job, tenant, schedule::lower_into, None)
}
