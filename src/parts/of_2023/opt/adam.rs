//! Adam, with decoupled weight decay.

use super::objective::Objective;
use super::optimizer::{Optimizer, Progress, Stall, Vector, dot, floats, stop_if};
use super::{adam_gradient, greatest_norm, kept_share, note_loss};
use crate::front::abi::*;
use std::convert::Infallible;
use std::iter::zip;

pub fn run(optimizer: Optimizer, objective: &Objective) -> Progress<Infallible> {
    let ggml_opt_context { params, iter: done, adam: tensors, .. } = optimizer.get();
    // SAFETY: the state's tensors outlive the run.
    let [gradient, means, squares, history] =
        [adam_gradient(&tensors), tensors.m, tensors.v, tensors.pf].map(|it| unsafe { floats(it) });
    let mut schedule = params.adam.sched;
    let loss = objective.evaluate(gradient, &mut schedule)?;
    optimizer.update(|state| {
        note_loss(state, loss, true);
        (state.adam.fx_prev, state.adam.fx_best) = (loss, loss);
        state.just_initialized = false;
    });
    if params.past > 0 {
        history[(done % params.past) as usize].set(loss);
    }
    for step in done..done.saturating_add(params.adam.n_iter) {
        optimizer.update(|state| state.iter = step + 1);
        descend(objective, [gradient, means, squares], &params.adam, schedule, step + 1);
        let loss = objective.evaluate(gradient, &mut schedule)?;
        optimizer.update(|state| note_loss(state, loss, false));
        optimizer.update(|ggml_opt_context { adam, .. }| {
            stop_if(((loss - adam.fx_prev) / loss).abs() < params.adam.eps_f)?;
            adam.fx_prev = loss;
            let (best, steps_since_best) = (&mut adam.fx_best, &mut adam.n_no_improvement);
            Stall { history, best, steps_since_best }.check(&params, step, loss)
        })?;
    }
    Err(GGML_OPT_DID_NOT_CONVERGE)
}

/// Takes step `number`, counting from 1.
fn descend(
    objective: &Objective,
    [gradient, means, squares]: [Vector; 3],
    settings: &ggml_opt_adam_params,
    schedule: f32,
    number: c_int,
) {
    let ggml_opt_adam_params { alpha, beta1, beta2, eps, .. } = *settings;
    let gclip = greatest_norm(settings);
    let clip = if gclip > 0.0 { (gclip / dot(gradient, gradient).sqrt()).min(1.0) } else { 1.0 };
    // The moments start at zero, which these undo.
    let [first_bias, second_bias] = [beta1, beta2].map(|beta| 1.0 - beta.powf(number as f32));
    let rate = alpha * schedule / first_bias;
    for (((param, index), slope), (mean, square)) in zip(zip(objective.elements(), gradient), zip(means, squares)) {
        let slope = slope.get() * clip;
        mean.update(|mean| beta1 * mean + (1.0 - beta1) * slope);
        square.update(|square| beta2 * square + (1.0 - beta2) * slope * slope);
        let decayed = param.element(index) as f32 * kept_share(settings, schedule, param);
        param.set_element(index, (decayed - rate * mean.get() / ((square.get() / second_bias).sqrt() + eps)).into());
    }
}
