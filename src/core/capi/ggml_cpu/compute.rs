//! The threads that compute graphs.

use crate::core::capi::prelude::*;
use crate::core::cpu::{ThreadPool, numa};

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
