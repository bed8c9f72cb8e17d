//! The optimisers' settings and state.

use crate::classic::abi::*;

/// How to minimise. Start from `ggml_opt_default_params`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_params {
    pub r#type: ggml_opt_type,
    /// The most nodes of the backward graph.
    pub graph_size: usize,
    pub n_threads: c_int,
    /// Stops when the loss has changed by less than the share `delta` over `past` steps. 0 turns this off.
    pub past: c_int,
    pub delta: f32,
    /// Stops after so many steps with no new best loss. 0 turns this off.
    pub max_no_improvement: c_int,
    /// Whether to log each graph, and write it to opt-forward.dot or opt-backward.dot.
    pub print_forward_graph: bool,
    pub print_backward_graph: bool,
    /// The runs that each gradient is the mean of.
    pub n_gradient_accumulation: c_int,
    pub adam: ggml_opt_adam_params,
    pub lbfgs: ggml_opt_lbfgs_params,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_adam_params {
    pub n_iter: c_int,
    /// Multiplies the learning rate `alpha`.
    pub sched: f32,
    /// Weight decay, for parameters of at least `decay_min_ndim` dimensions.
    pub decay: f32,
    pub decay_min_ndim: c_int,
    pub alpha: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub eps: f32,
    /// Stops when a step changes the loss by less than this share.
    pub eps_f: f32,
    /// Unused.
    pub eps_g: f32,
    /// The greatest norm of a gradient, or 0.
    pub gclip: f32,
}

/// What lets an optimiser go on later.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_context {
    pub ctx: *mut ggml_context,
    pub params: ggml_opt_params,
    /// Adam's steps so far.
    pub iter: c_int,
    /// The elements of all parameters.
    pub nx: i64,
    pub just_initialized: bool,
    pub loss_before: f32,
    pub loss_after: f32,
    pub adam: ggml_opt_adam_state,
    pub lbfgs: ggml_opt_lbfgs_state,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_adam_state {
    /// The gradient, and its first and second moments.
    pub g: *mut ggml_tensor,
    pub m: *mut ggml_tensor,
    pub v: *mut ggml_tensor,
    /// Past losses.
    pub pf: *mut ggml_tensor,
    pub fx_best: f32,
    pub fx_prev: f32,
    pub n_no_improvement: c_int,
}
