//! Adam, with decoupled weight decay.

use super::objective::Objective;
use super::{Optimizer, Progress, Stall, dot, floats, stop_if};
use crate::classic::abi::*;
use std::convert::Infallible;
use std::iter::zip;

pub const DEFAULTS: ggml_opt_adam_params = ggml_opt_adam_params {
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

pub fn run(optimizer: Optimizer, objective: &Objective) -> Progress<Infallible> {
    let ggml_opt_context { params, iter: done, adam: tensors, .. } = optimizer.get();
    let mut schedule = params.adam.sched;
    let loss = objective.evaluate(tensors.g, &mut schedule)?;
    optimizer.update(|state| {
        (state.loss_before, state.loss_after, state.adam.fx_prev, state.adam.fx_best) = (loss, loss, loss, loss);
        state.just_initialized = false;
    });
    if params.past > 0 {
        floats(tensors.pf)[(done % params.past) as usize] = loss;
    }
    for step in done..done.saturating_add(params.adam.n_iter) {
        optimizer.update(|state| state.iter = step + 1);
        descend(objective, &tensors, &params.adam, schedule, step + 1);
        let loss = objective.evaluate(tensors.g, &mut schedule)?;
        optimizer.update(|ggml_opt_context { adam, loss_after, .. }| {
            *loss_after = loss;
            stop_if(((loss - adam.fx_prev) / loss).abs() < params.adam.eps_f)?;
            adam.fx_prev = loss;
            let (history, best, steps_since_best) = (floats(adam.pf), &mut adam.fx_best, &mut adam.n_no_improvement);
            Stall { history, best, steps_since_best }.check(&params, step, loss)
        })?;
    }
    Err(GGML_OPT_DID_NOT_CONVERGE)
}

/// Takes step `number`, counting from 1.
fn descend(
    objective: &Objective,
    state: &ggml_opt_adam_state,
    settings: &ggml_opt_adam_params,
    schedule: f32,
    number: c_int,
) {
    let ggml_opt_adam_params { alpha, beta1, beta2, eps, gclip, decay, decay_min_ndim, .. } = *settings;
    let gradient = floats(state.g);
    let clip = if gclip > 0.0 { (gclip / dot(gradient, gradient).sqrt()).min(1.0) } else { 1.0 };
    // The moments start at zero, which these undo.
    let [first_bias, second_bias] = [beta1, beta2].map(|beta| 1.0 - beta.powf(number as f32));
    let (rate, kept) = (alpha * schedule / first_bias, 1.0 - decay * alpha * schedule);
    for (((param, index), slope), (mean, square)) in
        zip(zip(objective.elements(), gradient), zip(floats(state.m), floats(state.v)))
    {
        let slope = *slope * clip;
        *mean = beta1 * *mean + (1.0 - beta1) * slope;
        *square = beta2 * *square + (1.0 - beta2) * slope * slope;
        let decayed = param.element(index) as f32 * if param.stated_rank() >= decay_min_ndim { kept } else { 1.0 };
        param.set_element(index, (decayed - rate * *mean / ((*square / second_bias).sqrt() + eps)).into());
    }
}
