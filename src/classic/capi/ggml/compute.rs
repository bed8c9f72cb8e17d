//! Computing graphs without a backend.

use crate::classic::capi::prelude::*;
use crate::classic::compute;

/// A plan for `ggml_graph_compute`. With `n_threads` of 0 or less it uses 4.
#[export]
pub fn ggml_graph_plan(_cgraph: ConstGraph, n_threads: c_int) -> ggml_cplan {
    compute::plan(n_threads)
}

/// Computes a graph whose tensors all have data. Gives `GGML_EXIT_ABORTED` if it was stopped, or failed, which is logged.
#[export]
pub fn ggml_graph_compute(cgraph: Graph, cplan: *mut ggml_cplan) -> c_int {
    // SAFETY: the caller passes a plan.
    let plan: &ggml_cplan = unsafe { argument(cplan.cast_const(), "a plan") };
    compute::compute(cgraph, *plan).map_or(GGML_EXIT_ABORTED, |()| GGML_EXIT_SUCCESS) as c_int
}

/// Plans and computes a graph. It takes no memory from `ctx`.
#[export]
pub fn ggml_graph_compute_with_ctx(_ctx: Context, cgraph: Graph, n_threads: c_int) {
    compute::insist(compute::compute(cgraph, compute::plan(n_threads)));
}
