//! The loss and accuracy over many batches.

use super::objective::Objective;
use crate::core::graph::Tensor;
use crate::core::report::require;
use bytemuck::Pod;
use std::cell::RefCell;

#[derive(Default)]
pub struct Results(RefCell<Totals>);

#[derive(Default)]
struct Totals {
    /// What the batches must agree on.
    batch: Option<Batch>,
    losses: Vec<f32>,
    predictions: Vec<i32>,
    /// NaN once a batch has come without a count.
    correct: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Batch {
    pub examples: i64,
    /// Whether the loss is a mean, and so was divided by the period.
    pub is_mean: bool,
    pub period: i32,
}

/// A measure and its standard error, which is NaN if there is too little to tell.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

fn read<T: Pod>(tensor: Tensor) -> Vec<T> {
    let mut values = vec![T::zeroed(); tensor.element_count() as usize];
    tensor.read_bytes(0, bytemuck::cast_slice_mut(&mut values));
    values
}

impl Results {
    pub(super) fn record(&self, batch: Batch, objective: Objective) {
        let loss = read::<f32>(objective.loss)[0];
        let predictions = objective.predictions.map(read::<i32>).unwrap_or_default();
        let correct = objective.correct.map_or(f64::NAN, |correct| read::<i64>(correct)[0] as f64);

        let first = *self.0.borrow_mut().batch.get_or_insert(batch);
        require!(first == batch, "a result of batches like {first:?} cannot take {batch:?}");
        let mut totals = self.0.borrow_mut();
        totals.losses.push(if batch.is_mean { loss * batch.period as f32 } else { loss });
        totals.predictions.extend(predictions);
        totals.correct += correct;
    }

    pub fn clear(&self) {
        self.0.take();
    }

    pub fn examples(&self) -> i64 {
        let totals = self.0.borrow();
        totals.batch.map_or(0, |batch| batch.examples * totals.losses.len() as i64)
    }

    /// # Safety
    /// `classes` has room for one number for each example.
    pub unsafe fn copy_predictions(&self, classes: *mut i32) {
        let predictions = &self.0.borrow().predictions;
        // SAFETY: the caller's promise.
        unsafe { classes.copy_from(predictions.as_ptr(), predictions.len()) }
    }

    /// The mean of the batches' losses, or their sum if each is a sum.
    pub fn loss(&self) -> Estimate {
        let totals = self.0.borrow();
        let Some(batch) = totals.batch else { return Estimate { value: 0.0, error: f64::NAN } };
        let (losses, count) = (totals.losses.iter().map(|&loss| f64::from(loss)), totals.losses.len() as f64);
        let sum: f64 = losses.clone().sum();
        // One batch gives 0/0, which is the answer.
        let variance = losses.map(|loss| (loss - sum / count).powi(2)).sum::<f64>() / (count - 1.0);
        match batch.is_mean {
            true => Estimate { value: sum / count, error: (variance / count).sqrt() },
            // As in ggml, this is the spread of one batch.
            false => Estimate { value: sum, error: variance.sqrt() },
        }
    }

    /// The share of right predictions, or NaN if the model is no classifier.
    pub fn accuracy(&self) -> Estimate {
        let examples = self.examples() as f64;
        let value = self.0.borrow().correct / examples;
        Estimate { value, error: (value * (1.0 - value) / (examples - 1.0)).sqrt() }
    }
}
