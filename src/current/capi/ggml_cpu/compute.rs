//! Computing graphs without a backend.

use crate::core::cpu::{Job, ThreadPool};
use crate::current::capi::prelude::*;
use crate::current::cpu;

/// A plan for `ggml_graph_compute`. With `n_threads` of 0 or less it uses all the pool's threads, or without a pool 4.
#[export]
pub fn ggml_graph_plan(cgraph: ConstGraph, n_threads: c_int, threadpool: Option<ThreadPool>) -> ggml_cplan {
    // No plan depends on its graph, because the library keeps the scratch memory.
    let _ = cgraph;
    let n_threads = Job { threads: n_threads, pool: threadpool, ..Job::default() }.with_some_threads().threads;
    ggml_cplan { n_threads, threadpool: threadpool.into_c(), ..Default::default() }
}

/// Computes a graph whose tensors all have data. A failure is logged with the node that met it.
#[export]
pub fn ggml_graph_compute(cgraph: Graph, cplan: *mut ggml_cplan) -> Outcome {
    // SAFETY: the plan is NULL or live, as are its pool and its callback. It is copied, since the callback may change it.
    let job = unsafe {
        let plan: &ggml_cplan = argument(cplan.cast_const(), "a plan");
        let should_stop = Hook::new(plan.abort_callback, plan.abort_callback_data);
        Job { threads: plan.n_threads, pool: plan.threadpool.adopt(), use_reference: plan.use_ref(), should_stop }
    };
    cpu::compute(cgraph, job, None)
}

/// Plans and computes a graph. It takes no memory from `ctx`.
#[export]
pub fn ggml_graph_compute_with_ctx(ctx: Context, cgraph: Graph, n_threads: c_int) -> Outcome {
    let _ = ctx;
    cpu::compute(cgraph, Job { threads: n_threads, ..Job::default() }.with_some_threads(), None)
}
