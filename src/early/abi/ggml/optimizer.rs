//! The optimisers' settings and state.

use crate::early::abi::*;

/// How to minimise. Start from `ggml_opt_default_params`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_params {
    pub r#type: ggml_opt_type,
    pub n_threads: c_int,
    /// Stops when the loss has changed by less than the share `delta` over `past` steps. 0 turns this off.
    pub past: c_int,
    pub delta: f32,
    /// Stops after so many steps with no new best loss. 0 turns this off.
    pub max_no_improvement: c_int,
    /// Whether to log each graph, and write it to opt-forward.dot or opt-backward.dot.
    pub print_forward_graph: bool,
    pub print_backward_graph: bool,
    pub adam: ggml_opt_adam_params,
    pub lbfgs: ggml_opt_lbfgs_params,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_adam_params {
    pub n_iter: c_int,
    /// Multiplies the decay, and the learning rate `alpha`.
    pub sched: f32,
    /// The share of each parameter that a step takes away.
    pub decay: f32,
    pub alpha: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub eps: f32,
    /// Stops when a step changes the loss by less than this share.
    pub eps_f: f32,
    /// Unused.
    pub eps_g: f32,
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
    pub adam: ggml_opt_adam_state,
    pub lbfgs: ggml_opt_lbfgs_state,
}

/// `g1` is the gradient, `m` and `v` are its moments, and `pf` has past losses. The other tensors stay 0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_adam_state {
    pub x: *mut ggml_tensor,
    pub g1: *mut ggml_tensor,
    pub g2: *mut ggml_tensor,
    pub m: *mut ggml_tensor,
    pub v: *mut ggml_tensor,
    pub mh: *mut ggml_tensor,
    pub vh: *mut ggml_tensor,
    pub pf: *mut ggml_tensor,
    pub fx_best: f32,
    pub fx_prev: f32,
    pub n_no_improvement: c_int,
}
