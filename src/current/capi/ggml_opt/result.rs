//! Results.

use crate::current::capi::prelude::*;
use crate::current::opt::{Estimate, Tally};

fn store(estimate: Estimate, value: &mut f64, error: Option<&mut f64>) {
    *value = estimate.value;
    if let Some(error) = error {
        *error = estimate.error;
    }
}

/// Makes an empty result, which adds up batches of one size. Returns NULL if there is no memory.
#[export]
pub fn ggml_opt_result_init() -> Option<Tally> {
    Tally::boxed(Default::default())
}

/// Frees a result. NULL is ignored.
#[export]
pub fn ggml_opt_result_free(result: Option<Tally>) {
    // SAFETY: the caller gives the result up.
    result.inspect(|it| unsafe { it.free() });
}

/// Empties a result.
#[export]
pub fn ggml_opt_result_reset(result: Tally) {
    result.clear();
}

/// Stores the number of examples so far.
#[export]
pub fn ggml_opt_result_ndata(result: Tally, ndata: &mut i64) {
    *ndata = result.examples();
}

/// Stores the loss, and unless `unc` is NULL its uncertainty, which is NaN before the second batch.
#[export]
pub fn ggml_opt_result_loss(result: Tally, loss: &mut f64, unc: Option<&mut f64>) {
    store(result.loss(), loss, unc);
}

/// Stores each example's predicted class. Only the cross-entropy loss makes any.
#[export]
pub fn ggml_opt_result_pred(result: Tally, pred: *mut i32) {
    // SAFETY: the caller gives room for each example.
    unsafe { result.copy_predictions(pred) }
}

/// Stores the share of right predictions, or NaN if none were made, and unless `unc` is NULL its standard error.
#[export]
pub fn ggml_opt_result_accuracy(result: Tally, accuracy: &mut f64, unc: Option<&mut f64>) {
    store(result.accuracy(), accuracy, unc);
}
