//! Computing graphs without a backend, once or for an optimiser.

use crate::classic::capi::prelude::*;
use crate::classic::cpu;
use crate::classic::opt::{Optimizer, ggml_opt_callback};
use crate::core::cpu::Job;

/// A plan for `ggml_graph_compute`. With `n_threads` of 0 or less it uses 4.
#[export]
pub fn ggml_graph_plan(_cgraph: ConstGraph, n_threads: c_int) -> ggml_cplan {
    ggml_cplan { n_threads: cpu::job(n_threads).threads, ..Default::default() }
}

/// Computes a graph whose tensors all have data. Gives `GGML_EXIT_ABORTED` if it was stopped, or failed, which is logged.
#[export]
pub fn ggml_graph_compute(cgraph: Graph, cplan: *mut ggml_cplan) -> c_int {
    // SAFETY: the caller passes a plan, whose callback goes with its data.
    let job = unsafe {
        let plan: &ggml_cplan = argument(cplan.cast_const(), "a plan");
        let should_stop = Hook::new(plan.abort_callback, plan.abort_callback_data);
        Job { threads: plan.n_threads, should_stop, ..Job::default() }
    };
    cpu::compute(cgraph, job, None).map_or(GGML_EXIT_ABORTED, |()| GGML_EXIT_SUCCESS) as c_int
}

/// Plans and computes a graph. It takes no memory from `ctx`.
#[export]
pub fn ggml_graph_compute_with_ctx(_ctx: Context, cgraph: Graph, n_threads: c_int) {
    cpu::compute(cgraph, cpu::job(n_threads), None).into_c()
}

/// Goes on minimising `f`, with its forward and backward graphs. `callback` may be NULL.
#[export]
pub fn ggml_opt_resume_g(
    _ctx: Option<Context>,
    opt: *mut ggml_opt_context,
    f: Tensor,
    gf: Graph,
    gb: Graph,
    callback: ggml_opt_callback,
    callback_data: *mut c_void,
) -> ggml_opt_result {
    // SAFETY: the caller passes its state.
    let optimizer: Optimizer = unsafe { argument(opt, "an optimiser's state") };
    // SAFETY: the caller gives a callback with its data.
    optimizer.resume_with(f, [gf, gb], unsafe { Hook::new(callback, callback_data) })
}
