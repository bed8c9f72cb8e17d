//! Training on a whole dataset.

use super::context::default_params;
use crate::core::report::{fatal, log};
use crate::current::capi::prelude::*;
use crate::current::opt::{Dataset, Phase, Schedule, Tally, Trainer, Training, fit, run_epoch, show_progress};
use std::cell::Cell;
use std::ptr;

/// Trains on the first `idata_split` examples, or all if it is negative, and validates on the rest.
/// The results and callbacks may be NULL. Stops at a batch that fails.
#[export]
pub fn ggml_opt_epoch(
    opt_ctx: Trainer,
    dataset: Dataset,
    result_train: Option<Tally>,
    result_eval: Option<Tally>,
    idata_split: i64,
    callback_train: ggml_opt_epoch_callback,
    callback_eval: ggml_opt_epoch_callback,
) {
    let split = if idata_split < 0 { dataset.count() } else { idata_split };
    run_epoch(&opt_ctx, &dataset, split, [result_train.as_deref(), result_eval.as_deref()], |phase, result| {
        let Phase { is_training, done, batches, start } = phase;
        let result = result.map_or(ptr::null(), ptr::from_ref).cast_mut().cast();
        if let Some(callback) = if is_training { callback_train } else { callback_eval } {
            // SAFETY: C gave us the callback, and gets its own objects back.
            unsafe { callback(is_training, opt_ctx.as_ptr(), dataset.as_ptr(), result, done, batches, start) }
        }
    });
}

/// A callback for `ggml_opt_epoch` that draws a progress bar on stderr.
#[export]
pub fn ggml_opt_epoch_callback_progress_bar(
    train: bool,
    opt_ctx: Trainer,
    _dataset: Option<Dataset>,
    result: Option<Tally>,
    ibatch: i64,
    ibatch_max: i64,
    t_start_us: i64,
) {
    let phase = Phase { is_training: train, done: ibatch, batches: ibatch_max, start: t_start_us };
    show_progress(&opt_ctx, phase, result.as_deref());
}

/// Trains for `nepoch` epochs, with a step every `nbatch_logical` examples, keeping a share of `val_split` for
/// validation. `inputs` and `outputs` have a row for each example of a batch; `inputs` and the weights are allocated.
/// `get_opt_pars` is given a pointer to the epoch, an `int64_t` that counts from 1.
#[export]
pub fn ggml_opt_fit(
    backend_sched: ggml_backend_sched_t,
    ctx_compute: Context,
    inputs: Tensor,
    outputs: Tensor,
    dataset: Dataset,
    loss_type: ggml_opt_loss_type,
    #[cfg(sgd)]
    #[otherwise(GGML_OPT_OPTIMIZER_TYPE_ADAMW)]
    optimizer: ggml_opt_optimizer_type,
    get_opt_pars: ggml_opt_get_optimizer_params,
    nepoch: i64,
    nbatch_logical: i64,
    val_split: f32,
    silent: bool,
) {
    let whole = nbatch_logical.checked_rem(inputs.dim(1)) == Some(0);
    let period = whole.then(|| nbatch_logical / inputs.dim(1)).and_then(|period| period.try_into().ok());
    let epoch = Cell::new(1);
    let mut params = ggml_opt_params {
        ctx_compute: ctx_compute.as_ptr(),
        inputs: inputs.as_ptr(),
        outputs: outputs.as_ptr(),
        opt_period: period.unwrap_or_else(|| fatal!("a step of {nbatch_logical} is not whole batches of {inputs}")),
        get_opt_pars,
        get_opt_pars_ud: epoch.as_ptr().cast(),
        ..default_params(backend_sched, loss_type)
    };
    params.set_optimizer(optimizer);
    let schedule = Schedule { epoch: &epoch, epochs: nepoch, step_len: nbatch_logical, held_out: val_split, silent };
    // SAFETY: the caller's objects and `epoch` outlive the training.
    match unsafe { Training::new(params) } {
        Some(trainer) => fit(&trainer, &dataset, schedule),
        None => log!(Error, "no memory to start training"),
    }
}
