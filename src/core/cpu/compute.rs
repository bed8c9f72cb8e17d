//! Computing a C graph.

use super::placement::Pinned;
use super::runner::{self, Runner, Tenant};
use super::{Lowered, ThreadPool, features, numa, profile};
use crate::core::abi::*;
use crate::core::graph::{Graph, Operands, Tensor, TensorModel};
use crate::core::report::{log, require};
use rggml_cpu::{Error, Failure, Settings, Timing};
use std::fmt::Display;
use std::time::Instant;

/// How a caller wants a graph computed.
#[derive(Clone, Copy, Default)]
pub struct Job {
    pub threads: c_int,
    pub pool: Option<ThreadPool>,
    /// Whether to use only the plain kernels.
    pub use_reference: bool,
    pub should_stop: Hook<ggml_abort_callback>,
}

impl Job {
    /// Without a positive number of threads, it gets all of the pool's, or else ggml's default number.
    pub fn with_some_threads(self) -> Job {
        let default = || self.pool.map_or(GGML_DEFAULT_N_THREADS as c_int, ThreadPool::thread_count);
        Job { threads: if self.threads > 0 { self.threads } else { default() }, ..self }
    }
}

/// Is shown how long each step took, and the C node behind each node of the steps.
pub type Timekeeper = fn(&[Tensor], &[Timing]);

/// Computes in a backend's memory, or without one in memory that stays with the threads.
///
/// `lower_into` lists the graph's work, over that of the last graph.
pub fn compute(
    graph: Graph,
    job: Job,
    tenant: Option<&Tenant>,
    lower_into: impl FnOnce(&mut Lowered, Graph) -> Outcome,
    timekeeper: Option<Timekeeper>,
) -> Outcome {
    let Job { threads, pool, use_reference, should_stop } = job;
    require!(threads > 0, "a plan needs a thread, and this one has {threads}");
    let threads = threads.min(pool.map_or(GGML_MAX_N_THREADS as c_int, ThreadPool::thread_count));
    let settings = Settings {
        threads: threads as usize,
        isa: features::isa(),
        use_reference,
        unit_threads: features::unit_threads(),
        may_round_to_halves: !cfg!(f16_dot_f32),
    };
    let (callback, data) = should_stop.parts();
    // SAFETY: a hook's function may be called with its data.
    let mut should_stop = || callback.is_some_and(|callback| unsafe { callback(data) });

    let mut memory = tenant.map(Tenant::take_memory).transpose()?;
    let mut runner = pool.map_or_else(runner::take_shared, ThreadPool::take_runner)?;
    if let Some(memory) = &mut memory {
        runner.swap_memory(memory);
    }
    // The calling thread is the app's, so it is placed only for as long as the graph takes.
    let seat = pool.and_then(|pool| pool.seat_of_caller(&runner.mask));
    let _pinned = seat.as_ref().or_else(|| numa::home(0)).map(Pinned::to);
    let _prioritised = pool.and_then(ThreadPool::prioritise_caller);
    let Runner { executor, lowered, .. } = &mut *runner;
    let began = profile::is_on().then(Instant::now);
    let outcome = lower_into(lowered, graph).and_then(|()| {
        let Lowered { graph, origins, .. } = lowered;
        let read = began.map(|began| (began, Instant::now()));
        graph.plan(settings).map_err(|cause| failure(origins[0], cause, Status::AllocFailed))?;
        let preparation = read.map(|(began, read)| [began, read, Instant::now()]);
        let mut timings = (timekeeper.is_some() || profile::is_on()).then(Vec::new);
        let result = executor.run(graph, settings, &mut should_stop, timings.as_mut());
        if let Some(timings) = timings {
            timekeeper.inspect(|keep| keep(origins, &timings));
            preparation.inspect(|&times| profile::record(graph, origins, times, &timings));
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
