//! L-BFGS, with a backtracking line search.

use super::note_loss;
use super::objective::Objective;
use super::optimizer::{Optimizer, Progress, Stall, Vector, dot, floats, stop_if};
use crate::front::abi::*;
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

/// The state's tensors, under the names that C has for them.
struct Vectors<'a> {
    x: Vector<'a>,
    xp: Vector<'a>,
    g: Vector<'a>,
    gp: Vector<'a>,
    d: Vector<'a>,
    lmal: Vector<'a>,
    lmys: Vector<'a>,
    lms: Vector<'a>,
    lmy: Vector<'a>,
}

fn copy(target: Vector, source: Vector) {
    zip(target, source).for_each(|(target, source)| target.set(source.get()));
}

fn add_scaled(sum: Vector, factor: f32, term: Vector) {
    zip(sum, term).for_each(|(sum, term)| sum.update(|sum| sum + factor * term.get()));
}

fn norm(vector: Vector) -> f32 {
    dot(vector, vector).sqrt()
}

pub fn run(optimizer: Optimizer, objective: &Objective) -> Progress<Infallible> {
    let ggml_opt_context { params, lbfgs: s, just_initialized, .. } = optimizer.get();
    let settings = params.lbfgs;
    if settings.linesearch != GGML_LINESEARCH_BACKTRACKING_ARMIJO
        && !(settings.ftol < settings.wolfe && settings.wolfe < 1.0)
    {
        return Err(GGML_OPT_INVALID_WOLFE);
    }
    // SAFETY: the state's tensors outlive the run.
    let [x, xp, g, gp, d, history, lmal, lmys, lms, lmy] =
        [s.x, s.xp, s.g, s.gp, s.d, s.pf, s.lmal, s.lmys, s.lms, s.lmy].map(|it| unsafe { floats(it) });
    let at = Vectors { x, xp, g, gp, d, lmal, lmys, lms, lmy };
    let stop_if_flat = || stop_if(norm(at.g) / norm(at.x).max(1.0) <= settings.eps);

    objective.read(at.x);
    let mut loss = objective.evaluate(at.g, &mut 0.0)?;
    optimizer.update(|state| note_loss(state, loss, true));
    stop_if_flat()?;
    aim(&at, 0, 0);
    if just_initialized {
        history.first().inspect(|first| first.set(loss));
        optimizer.update(|state| {
            state.just_initialized = false;
            state.lbfgs = ggml_opt_lbfgs_state { fx_best: loss, step: norm(at.d).recip(), k: 1, end: 0, ..s };
        });
    }
    for taken in 0.. {
        copy(at.xp, at.x);
        copy(at.gp, at.g);
        loss = search(optimizer, objective, &at, loss).inspect_err(|&result| {
            if result == GGML_OPT_CANCEL {
                return;
            }
            copy(at.x, at.xp);
            copy(at.g, at.gp);
            objective.write(at.x);
        })?;
        optimizer.update(|state| note_loss(state, loss, false));
        optimizer.update(|ggml_opt_context { lbfgs: state, .. }| {
            stop_if_flat()?;
            let (best, steps_since_best) = (&mut state.fx_best, &mut state.n_no_improvement);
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
fn search(optimizer: Optimizer, objective: &Objective, at: &Vectors, start_loss: f32) -> Progress<f32> {
    const SHRINK: f32 = 0.5;
    const GROW: f32 = 2.1;
    let ggml_opt_context { params: ggml_opt_params { lbfgs: settings, .. }, lbfgs, .. } = optimizer.get();
    let slope = || dot(at.g, at.d);
    let (mut step, start_slope) = (lbfgs.step, slope());
    if step <= 0.0 {
        return Err(GGML_LINESEARCH_INVALID_PARAMETERS);
    }
    if start_slope > 0.0 {
        return Err(GGML_LINESEARCH_FAIL);
    }
    for _ in 0..settings.max_linesearch.max(1) {
        optimizer.update(|state| state.lbfgs.step = step);
        copy(at.x, at.xp);
        add_scaled(at.x, step, at.d);
        objective.write(at.x);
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
fn changes<'a>(at: &Vectors<'a>, slot: usize) -> [Vector<'a>; 2] {
    [at.lms, at.lmy].map(|table| &table[slot * at.x.len()..][..at.x.len()])
}

fn remember(at: &Vectors, slot: usize) {
    let [moved, bent] = changes(at, slot);
    for (change, now, before) in [(moved, at.x, at.xp), (bent, at.g, at.gp)] {
        copy(change, now);
        add_scaled(change, -1.0, before);
    }
    at.lmys[slot].set(dot(moved, bent));
}

/// Sets the direction: downhill, corrected by the `count` remembered steps that end with the one in slot `newest`.
fn aim(at: &Vectors, newest: usize, count: usize) {
    let (direction, weights, curvatures) = (at.d, at.lmal, at.lmys);
    zip(direction, at.g).for_each(|(direction, slope)| direction.set(-slope.get()));
    let slots = (0..count).map(|age| (newest + curvatures.len() - age) % curvatures.len());
    for slot in slots.clone() {
        let [moved, bent] = changes(at, slot);
        weights[slot].set(dot(moved, direction) / curvatures[slot].get());
        add_scaled(direction, -weights[slot].get(), bent);
    }
    if count > 0 {
        let [_, bent] = changes(at, newest);
        let scale = curvatures[newest].get() / dot(bent, bent);
        direction.iter().for_each(|direction| direction.update(|part| part * scale));
    }
    for slot in slots.rev() {
        let [moved, bent] = changes(at, slot);
        add_scaled(direction, weights[slot].get() - dot(bent, direction) / curvatures[slot].get(), moved);
    }
}
