//! The parameters of thread pools.

use crate::core::capi::prelude::*;
use crate::core::cpu::default_pool_params;

/// Parameters for `n_threads` threads with inherited affinity and priority, and moderate polling.
#[export]
pub fn ggml_threadpool_params_default(n_threads: c_int) -> ggml_threadpool_params {
    default_pool_params(n_threads)
}

/// Sets `p` as `ggml_threadpool_params_default` would.
#[export]
pub fn ggml_threadpool_params_init(p: *mut ggml_threadpool_params, n_threads: c_int) {
    crate::core::report::require!(!p.is_null(), "a thread pool's parameters are NULL");
    // SAFETY: the caller's struct is writable, though it may hold anything.
    unsafe { p.write(default_pool_params(n_threads)) };
}

/// Whether one pool would serve for both. Starting paused makes no difference.
#[export]
pub fn ggml_threadpool_params_match(p0: &ggml_threadpool_params, p1: &ggml_threadpool_params) -> bool {
    let key = |p: &ggml_threadpool_params| (p.n_threads, p.prio, p.poll, p.strict_cpu, p.cpumask);
    key(p0) == key(p1)
}
