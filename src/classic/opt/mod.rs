//! The optimisers, and what they ask of this generation's settings and state.

#[path = "../../parts/of_2023/opt/adam.rs"]
mod adam;
#[path = "../../parts/of_2023/opt/lbfgs.rs"]
mod lbfgs;
#[path = "../../parts/of_2023/opt/objective.rs"]
mod objective;
#[path = "../../parts/of_2023/opt/optimizer.rs"]
mod optimizer;

pub use objective::ggml_opt_callback;
pub use optimizer::Optimizer;

use super::abi::*;
use crate::core::graph::Tensor;
use optimizer::is_adam;

const ADAM_DEFAULTS: ggml_opt_adam_params = ggml_opt_adam_params {
    n_iter: 10000,
    sched: 1.0,
    decay: 0.0,
    decay_min_ndim: 2,
    alpha: 0.001,
    beta1: 0.9,
    beta2: 0.999,
    eps: 1e-8,
    eps_f: 1e-5,
    eps_g: 1e-3,
    gclip: 0.0,
};

pub fn default_params(r#type: ggml_opt_type) -> ggml_opt_params {
    let common = ggml_opt_params {
        r#type,
        graph_size: GGML_DEFAULT_GRAPH_SIZE,
        n_threads: 1,
        delta: 1e-5,
        print_forward_graph: true,
        print_backward_graph: true,
        n_gradient_accumulation: 1,
        ..Default::default()
    };
    match is_adam(r#type) {
        true => ggml_opt_params { max_no_improvement: 100, adam: ADAM_DEFAULTS, ..common },
        false => ggml_opt_params { lbfgs: lbfgs::DEFAULTS, ..common },
    }
}

fn graph_capacity(params: &ggml_opt_params) -> usize {
    params.graph_size
}

/// The runs that each gradient is the mean of.
fn batch_count(params: &ggml_opt_params) -> c_int {
    params.n_gradient_accumulation.max(1)
}

fn note_loss(state: &mut ggml_opt_context, loss: f32, is_first: bool) {
    if is_first {
        state.loss_before = loss;
    }
    state.loss_after = loss;
}

/// How many vectors `new_adam_state` makes.
const ADAM_VECTORS: i64 = 3;

fn new_adam_state(zeros: impl Fn() -> *mut ggml_tensor) -> ggml_opt_adam_state {
    ggml_opt_adam_state { g: zeros(), m: zeros(), v: zeros(), ..Default::default() }
}

fn adam_gradient(state: &ggml_opt_adam_state) -> *mut ggml_tensor {
    state.g
}

/// What a gradient is clipped to, or 0.
fn greatest_norm(settings: &ggml_opt_adam_params) -> f32 {
    settings.gclip
}

/// What one step's decay leaves of `param`.
fn kept_share(settings: &ggml_opt_adam_params, schedule: f32, param: Tensor) -> f32 {
    if param.stated_rank() >= settings.decay_min_ndim { 1.0 - settings.decay * settings.alpha * schedule } else { 1.0 }
}
