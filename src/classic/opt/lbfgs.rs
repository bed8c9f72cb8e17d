//! L-BFGS, with a backtracking line search.

use super::objective::Objective;
use super::{Optimizer, Progress, Stall, dot, floats, stop_if};
use crate::classic::abi::*;
use std::convert::Infallible;
use std::iter::zip;

pub const DEFAULTS: ggml_opt_lbfgs_params = ggml_opt_lbfgs_params {
    m: 6,
    n_iter: 100,
    max_linesearch: 20,
    eps: 1e-5,
    ftol: 1e-4,
    wolfe: 0.9,
    min_step: 1e-20,
    max_step: 1e20,
    linesearch: GGML_LINESEARCH_DEFAULT,
};

fn add_scaled(sum: &mut [f32], factor: f32, term: &[f32]) {
    zip(sum, term).for_each(|(sum, term)| *sum += factor * term);
}

fn norm(tensor: *mut ggml_tensor) -> f32 {
    let vector = floats(tensor);
    dot(vector, vector).sqrt()
}

pub fn run(optimizer: Optimizer, objective: &Objective) -> Progress<Infallible> {
    let ggml_opt_context { params, lbfgs: at, just_initialized, .. } = optimizer.get();
    let settings = params.lbfgs;
    if settings.linesearch != GGML_LINESEARCH_BACKTRACKING_ARMIJO
        && !(settings.ftol < settings.wolfe && settings.wolfe < 1.0)
    {
        return Err(GGML_OPT_INVALID_WOLFE);
    }
    let stop_if_flat = || stop_if(norm(at.g) / norm(at.x).max(1.0) <= settings.eps);

    objective.read(floats(at.x));
    let mut loss = objective.evaluate(at.g, &mut 0.0)?;
    optimizer.update(|state| (state.loss_before, state.loss_after) = (loss, loss));
    stop_if_flat()?;
    aim(&at, 0, 0);
    if just_initialized {
        floats(at.pf).iter_mut().take(1).for_each(|first| *first = loss);
        optimizer.update(|state| {
            state.just_initialized = false;
            state.lbfgs = ggml_opt_lbfgs_state { fx_best: loss, step: norm(at.d).recip(), k: 1, end: 0, ..at };
        });
    }
    for taken in 0.. {
        floats(at.xp).copy_from_slice(floats(at.x));
        floats(at.gp).copy_from_slice(floats(at.g));
        loss = search(optimizer, objective, loss).inspect_err(|&result| {
            if result == GGML_OPT_CANCEL {
                return;
            }
            floats(at.x).copy_from_slice(floats(at.xp));
            floats(at.g).copy_from_slice(floats(at.gp));
            objective.write(floats(at.x));
        })?;
        optimizer.update(|ggml_opt_context { lbfgs: state, loss_after, .. }| {
            *loss_after = loss;
            stop_if_flat()?;
            let (history, best, steps_since_best) = (floats(at.pf), &mut state.fx_best, &mut state.n_no_improvement);
            Stall { history, best, steps_since_best }.check(&params, state.k, loss)?;
            if settings.n_iter != 0 && taken >= settings.n_iter {
                return Err(GGML_OPT_DID_NOT_CONVERGE);
            }
            remember(&at, state.end as usize);
            aim(&at, state.end as usize, state.k.min(settings.m) as usize);
            (state.k, state.end, state.step) = (state.k + 1, (state.end + 1) % settings.m, 1.0);
            Ok(())
        })?;
    }
    Err(GGML_OPT_DID_NOT_CONVERGE)
}

/// Moves along the direction until the loss has fallen enough, and gives the new loss.
fn search(optimizer: Optimizer, objective: &Objective, start_loss: f32) -> Progress<f32> {
    const SHRINK: f32 = 0.5;
    const GROW: f32 = 2.1;
    let ggml_opt_context { params: ggml_opt_params { lbfgs: settings, .. }, lbfgs: at, .. } = optimizer.get();
    let slope = || dot(floats(at.g), floats(at.d));
    let (mut step, start_slope) = (at.step, slope());
    if step <= 0.0 {
        return Err(GGML_LINESEARCH_INVALID_PARAMETERS);
    }
    if start_slope > 0.0 {
        return Err(GGML_LINESEARCH_FAIL);
    }
    for _ in 0..settings.max_linesearch.max(1) {
        optimizer.update(|state| state.lbfgs.step = step);
        floats(at.x).copy_from_slice(floats(at.xp));
        add_scaled(floats(at.x), step, floats(at.d));
        objective.write(floats(at.x));
        let loss = objective.evaluate(at.g, &mut 0.0)?;
        let has_fallen = loss <= start_loss + step * settings.ftol * start_slope;
        let factor = match settings.linesearch {
            _ if !has_fallen => SHRINK,
            GGML_LINESEARCH_BACKTRACKING_ARMIJO => return Ok(loss),
            _ if slope() < settings.wolfe * start_slope => GROW,
            GGML_LINESEARCH_BACKTRACKING_STRONG_WOLFE if slope() > -settings.wolfe * start_slope => SHRINK,
            _ => return Ok(loss),
        };
        if !(settings.min_step..=settings.max_step).contains(&step) {
            return Err(if step < settings.min_step {
                GGML_LINESEARCH_MINIMUM_STEP
            } else {
                GGML_LINESEARCH_MAXIMUM_STEP
            });
        }
        step *= factor;
    }
    Err(GGML_LINESEARCH_MAXIMUM_ITERATIONS)
}

/// What a remembered step changed in the parameters, and in the gradient.
fn changes<'a>(at: &ggml_opt_lbfgs_state, slot: usize) -> [&'a mut [f32]; 2] {
    let len = floats(at.x).len();
    [at.lms, at.lmy].map(|table| &mut floats(table)[slot * len..][..len])
}

fn remember(at: &ggml_opt_lbfgs_state, slot: usize) {
    let [moved, bent] = changes(at, slot);
    for (change, now, before) in [(&mut *moved, at.x, at.xp), (&mut *bent, at.g, at.gp)] {
        change.copy_from_slice(floats(now));
        add_scaled(change, -1.0, floats(before));
    }
    floats(at.lmys)[slot] = dot(moved, bent);
}

/// Sets the direction: downhill, corrected by the `count` remembered steps that end with the one in slot `newest`.
fn aim(at: &ggml_opt_lbfgs_state, newest: usize, count: usize) {
    let (direction, weights, curvatures) = (floats(at.d), floats(at.lmal), floats(at.lmys));
    zip(&mut *direction, floats(at.g)).for_each(|(direction, slope)| *direction = -*slope);
    let slots = (0..count).map(|age| (newest + curvatures.len() - age) % curvatures.len());
    for slot in slots.clone() {
        let [moved, bent] = changes(at, slot);
        weights[slot] = dot(moved, direction) / curvatures[slot];
        add_scaled(direction, -weights[slot], bent);
    }
    if count > 0 {
        let [_, bent] = changes(at, newest);
        let scale = curvatures[newest] / dot(bent, bent);
        direction.iter_mut().for_each(|direction| *direction *= scale);
    }
    for slot in slots.rev() {
        let [moved, bent] = changes(at, slot);
        add_scaled(direction, weights[slot] - dot(bent, direction) / curvatures[slot], moved);
    }
}
