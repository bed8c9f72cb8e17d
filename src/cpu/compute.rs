//! Computing a C graph.

use super::placement::Pinned;
use super::runner::{self, Runner, Tenant};
#[cfg(not(classic))]
use super::schedule::lower_into;
use super::{ThreadPool, features, numa, profile};
use crate::abi::*;
#[cfg(classic)]
use crate::classic::{count_runs, lower_into};
use crate::foreign::{Outcome, adopt};
use crate::graph::{Graph, Operands, Tensor};
use crate::report::{log, require};
use rggml_cpu::{Error, Failure, Settings};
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
    compute_for(None, graph, plan)
}

/// Computes in a backend's memory, or without one in memory that stays with the threads.
pub fn compute_for(tenant: Option<&Tenant>, graph: Graph, plan: ggml_cplan) -> Outcome {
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

    let mut memory = tenant.map(Tenant::take_memory).transpose()?;
    let mut runner = pool.map_or_else(runner::take_shared, ThreadPool::take_runner)?;
    if let Some(memory) = &mut memory {
        runner.swap_memory(memory);
    }
    // The calling thread is the app's, so it is placed only for as long as the graph takes.
    let seat = pool.and_then(|pool| pool.seat_of_caller(&runner.mask));
    let _pinned = seat.as_ref().or_else(|| numa::home(0)).map(Pinned::to);
    let _prioritised = pool.and_then(ThreadPool::prioritise_caller);
    let outcome = lower_into(&mut runner, graph).and_then(|()| {
        let Runner { executor, graph, origins, .. } = &mut *runner;
        let mut timings = (cfg!(classic) || profile::is_on()).then(Vec::new);
        let result = executor.run(graph, settings, &mut should_stop, timings.as_mut());
        #[cfg(classic)]
        count_runs(origins, timings.as_deref().unwrap_or_default());
        if let Some(timings) = timings.filter(|_| !cfg!(classic) || profile::is_on()) {
            profile::record(graph, origins, &timings);
        }
        result.map_err(|Failure { node, error }| match error {
            Error::Aborted => Status::Aborted,
            Error::NoScratch { .. } | Error::NoMemory(_) => failure(origins[node], error, Status::AllocFailed),
            _ => failure(origins[node], error, Status::Failed),
        })
    });
    if let (Some(tenant), Some(mut memory)) = (tenant, memory) {
        runner.swap_memory(&mut memory);
        tenant.return_memory(memory);
    }
    match pool {
        Some(pool) => pool.return_runner(runner),
        None => runner::return_shared(runner),
    }
    outcome
}

#[cold]
pub fn failure(node: Tensor, cause: impl Display, status: Status) -> Status {
    let (op, operands) = (node.op_description().to_string_lossy(), Operands(node.source_slots()));
    log!(Error, "cannot compute {node} = {op}({operands}): {cause}");
    status
}
