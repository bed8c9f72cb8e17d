//! Loops over a dataset.

use super::progress::{Clock, print, show_progress};
use super::{Examples, Results, Training};
use crate::core::graph::divides;
use crate::core::report::{fatal, require};
use crate::core::system::now;
use std::cell::Cell;

/// How far the training or the validation part of an epoch has come.
#[derive(Clone, Copy)]
pub struct Phase {
    pub is_training: bool,
    pub done: i64,
    pub batches: i64,
    /// In microseconds.
    pub start: i64,
}

/// Trains on the first `split` examples and validates on the rest, each with its result.
/// Stops and returns false at a batch that fails.
pub fn run_epoch(
    trainer: &Training,
    dataset: &Examples,
    split: i64,
    [training, validation]: [Option<&Results>; 2],
    after_batch: impl Fn(Phase, Option<&Results>),
) -> bool {
    let fixed = trainer.model().zip(trainer.objective()).filter(|_| trainer.has_fixed_graphs());
    let (model, objective) = fixed.unwrap_or_else(|| fatal!("an epoch needs training that was set up with a model"));
    let (inputs, data, batch_len) = (model.inputs, dataset.data, model.inputs.dim(1));
    require!(inputs.dim(0) == data.dim(0) && divides(batch_len, dataset.count()), "{data} is not batches of {inputs}");
    require!(divides(batch_len, split) && split <= dataset.count(), "{data} does not split at {split} into {inputs}");

    let (split, end) = (split / batch_len, dataset.count() / batch_len);
    [(true, 0..split, training), (false, split..end, validation)].into_iter().all(|(is_training, batches, result)| {
        let mut phase = Phase { is_training, done: 0, batches: batches.end - batches.start, start: now() };
        batches.into_iter().all(|batch| {
            trainer.allocate(is_training);
            dataset.load_batch(batch, inputs, objective.labels);
            let succeeded = trainer.evaluate(result);
            if succeeded {
                phase.done += 1;
                after_batch(phase, result);
            }
            succeeded
        })
    })
}

pub struct Schedule<'a> {
    /// The epoch under way, counted from 1, which the callback for the optimiser's settings reads.
    pub epoch: &'a Cell<i64>,
    pub epochs: i64,
    /// Examples to a step.
    pub step_len: i64,
    /// The share of the examples that is kept for validation.
    pub held_out: f32,
    pub silent: bool,
}

/// Runs epochs, shuffling the training examples before each.
pub fn fit(trainer: &Training, dataset: &Examples, schedule: Schedule) {
    let Schedule { epoch, epochs, step_len, held_out, silent } = schedule;
    require!(divides(step_len, dataset.count()), "{} is not whole steps of {step_len} examples", dataset.data);
    require!((0.0..1.0).contains(&held_out), "the share for validation must be from 0 to below 1, not {held_out}");
    let steps = dataset.count() / step_len;
    let split = (((1.0 - held_out) * steps as f32) as i64).min(steps) * step_len;
    let start = now();

    // The order within one step makes no difference.
    if steps > 1 {
        trainer.shuffle(dataset, None);
    }
    while epoch.get() <= epochs {
        if split > step_len {
            trainer.shuffle(dataset, Some(split));
        }
        if !silent {
            print(format_args!("epoch {} of {epochs}\n", epoch.get()));
        }
        let results = [Results::default(), Results::default()];
        let after_batch = |phase, result: Option<&_>| {
            if !silent {
                show_progress(trainer, phase, result);
            }
        };
        if !run_epoch(trainer, dataset, split, results.each_ref().map(Some), after_batch) {
            return;
        }
        epoch.update(|epoch| epoch + 1);
    }
    if !silent {
        print(format_args!("trained in {}\n", Clock(now() - start)));
    }
}
