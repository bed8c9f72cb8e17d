//! Graphs, their gradients and their files.

use crate::core::report::require;
use crate::early::capi::prelude::*;
use crate::early::cpu;
use crate::early::graph::{file, graph_value};
use crate::early::opt::Optimizer;

/// Marks a tensor that training changes, and gives it a gradient. So does each op that is then built on it.
#[export(instead)]
pub fn ggml_set_param(ctx: Context, tensor: Tensor) {
    require!(tensor.grad().is_none(), "{tensor} has a gradient already, so it cannot become a parameter");
    tensor.set_param(true);
    tensor.set_grad(Some(ctx.new_tensor_like(tensor)));
}

/// The graph of a tensor and all that it needs, for `GGML_DEFAULT_N_THREADS` threads.
#[export]
pub fn ggml_build_forward(tensor: Tensor) -> ggml_cgraph {
    graph_value(|graph| graph.expand(tensor))
}

/// A copy of `gf`, with the nodes that add to each parameter's gradient.
///
/// Before computing it, reset `gf` and set the `grad` of the result to 1. With `keep`, the nodes first get new
/// gradients, which are summed in place.
#[export]
pub fn ggml_build_backward(ctx: Context, gf: Graph, keep: bool) -> ggml_cgraph {
    graph_value(|backward| {
        gf.copy_to(backward);
        gf.differentiate_into(ctx, backward, keep);
    })
}

/// Computes a graph on its `n_threads` threads. It takes no memory from `ctx`. A failure is logged, and aborts.
#[export]
pub fn ggml_graph_compute(_ctx: Option<Context>, cgraph: Graph) {
    cpu::compute(cgraph, cpu::job(cgraph.threads()), None).into_c()
}

/// Reads a graph that `ggml_graph_export` wrote, and makes two contexts for the caller to free.
/// Returns an empty graph, and logs why, if it cannot.
#[export]
pub fn ggml_graph_import(
    fname: Text,
    ctx_data: &mut *mut ggml_context,
    ctx_eval: &mut *mut ggml_context,
) -> ggml_cgraph {
    graph_value(|graph| _ = file::import(as_path(fname), [ctx_data, ctx_eval]).inspect(|read| read.copy_to(graph)))
}

/// Goes on minimising `f`, with its forward and backward graphs.
#[export]
pub fn ggml_opt_resume_g(
    _ctx: Option<Context>,
    opt: &mut ggml_opt_context,
    f: Tensor,
    gf: Graph,
    gb: Graph,
) -> ggml_opt_result {
    [gf, gb].into_iter().for_each(|graph| graph.set_threads(opt.params.n_threads));
    // SAFETY: the caller's state outlives the run.
    let optimizer: Optimizer = unsafe { argument(&raw mut *opt, "an optimiser's state") };
    optimizer.resume_with(f, [gf, gb], Hook::default())
}
