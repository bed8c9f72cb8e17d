//! The optimisers, and what they ask of this generation's settings and state.

#[path = "../../parts/of_2023/opt/adam.rs"]
mod adam;
#[path = "../../parts/of_2023/opt/lbfgs.rs"]
mod lbfgs;
#[path = "../../parts/of_2023/opt/objective.rs"]
mod objective;
#[path = "../../parts/of_2023/opt/optimizer.rs"]
mod optimizer;

pub use optimizer::Optimizer;

use super::abi::*;
use crate::core::graph::Tensor;
use optimizer::is_adam;

const ADAM_DEFAULTS: ggml_opt_adam_params = ggml_opt_adam_params {
    n_iter: 10000,
    sched: 1.0,
    decay: 0.001,
    alpha: 0.001,
    beta1: 0.9,
    beta2: 0.999,
    eps: 1e-8,
    eps_f: 1e-5,
    eps_g: 1e-3,
};

pub fn default_params(r#type: ggml_opt_type) -> ggml_opt_params {
    let common = ggml_opt_params {
        r#type,
        n_threads: 1,
        delta: 1e-5,
        print_forward_graph: true,
        print_backward_graph: true,
        ..Default::default()
    };
    match is_adam(r#type) {
        true => ggml_opt_params { max_no_improvement: 100, adam: ADAM_DEFAULTS, ..common },
        false => ggml_opt_params { lbfgs: lbfgs::DEFAULTS, ..common },
    }
}

fn graph_capacity(_: &ggml_opt_params) -> usize {
    GGML_MAX_NODES
}

/// Each gradient comes from one run.
fn batch_count(_: &ggml_opt_params) -> c_int {
    1
}

/// The state has no place for it.
fn note_loss(_: &mut ggml_opt_context, _loss: f32, _is_first: bool) {}

/// How many vectors `new_adam_state` makes. Callers save and restore them all.
const ADAM_VECTORS: i64 = 7;

fn new_adam_state(zeros: impl Fn() -> *mut ggml_tensor) -> ggml_opt_adam_state {
    let [x, g1, g2, m, v, mh, vh] = std::array::from_fn(|_| zeros());
    ggml_opt_adam_state { x, g1, g2, m, v, mh, vh, ..Default::default() }
}

fn adam_gradient(state: &ggml_opt_adam_state) -> *mut ggml_tensor {
    state.g1
}

/// Gradients are not clipped.
fn greatest_norm(_: &ggml_opt_adam_params) -> f32 {
    0.0
}

/// What one step's decay leaves of a parameter, whatever its rank and the learning rate are.
fn kept_share(settings: &ggml_opt_adam_params, schedule: f32, _param: Tensor) -> f32 {
    1.0 - settings.decay * schedule
}
