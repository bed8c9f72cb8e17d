//! Computing graphs without a backend, and the threads that do it.

use crate::capi::prelude::*;
use crate::cpu::{self, ThreadPool, ggml_threadpool, numa};
use crate::foreign::status;

/// Says how threads are placed on a machine with several NUMA nodes. Call it once, before computing.
#[export]
pub fn ggml_numa_init(numa: NumaStrategy) {
    numa::init(numa);
}

/// Whether `ggml_numa_init` found more than one node.
#[export]
pub fn ggml_is_numa() -> bool {
    numa::is_numa()
}

/// A pool of threads, of which the caller's is one: it has the pool's priority and affinity while it computes.
#[export]
pub fn ggml_threadpool_new(params: &mut ggml_threadpool_params) -> Option<ThreadPool> {
    ThreadPool::new(params)
}

/// Ends the pool's threads. NULL is ignored.
#[export]
pub fn ggml_threadpool_free(threadpool: Option<ThreadPool>) {
    // SAFETY: the caller is done with the pool.
    threadpool.inspect(|pool| unsafe { pool.free() });
}

/// The number of threads, counting the caller's.
#[export]
pub fn ggml_threadpool_get_n_threads(threadpool: ThreadPool) -> c_int {
    threadpool.thread_count()
}

/// Rests the pool until it is resumed or given a graph. Its threads are asleep within a few milliseconds.
#[export]
pub fn ggml_threadpool_pause(threadpool: ThreadPool) {
    // Idle workers go to sleep by themselves, within the time that the polling level allows.
    let _ = threadpool;
}

/// Ends a pause.
#[export]
pub fn ggml_threadpool_resume(threadpool: ThreadPool) {
    let _ = threadpool;
}

/// A plan for `ggml_graph_compute`. With `n_threads` of 0 or less it uses all the pool's threads, or without a pool 4.
#[export]
pub fn ggml_graph_plan(cgraph: ConstGraph, n_threads: c_int, threadpool: Option<ThreadPool>) -> ggml_cplan {
    // No plan depends on its graph, because the library keeps the scratch memory.
    let _ = cgraph;
    cpu::plan(n_threads, threadpool)
}

/// Computes a graph whose tensors all have data. A failure is logged with the node that met it.
#[export]
pub fn ggml_graph_compute(cgraph: Graph, cplan: *mut ggml_cplan) -> Status {
    // SAFETY: the plan is NULL or live. It is copied, because the abort callback may change it.
    let plan: &ggml_cplan = unsafe { argument(cplan.cast_const(), "a plan") };
    status(cpu::compute(cgraph, *plan))
}

/// Plans and computes a graph. It takes no memory from `ctx`.
#[export]
pub fn ggml_graph_compute_with_ctx(ctx: Context, cgraph: Graph, n_threads: c_int) -> Status {
    let _ = ctx;
    status(cpu::compute(cgraph, cpu::plan(n_threads, None)))
}
