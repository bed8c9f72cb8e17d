//! Training a model, batch by batch.

use crate::current::capi::prelude::*;
use crate::current::opt::{Model, Tally, Trainer, Training, default_settings, optimizer_name};

/// Settings that never change: a learning rate of 0.001, betas of 0.9 and 0.999, and no weight decay.
#[export]
pub fn ggml_opt_get_default_optimizer_params(_userdata: *mut c_void) -> ggml_opt_optimizer_params {
    default_settings()
}

/// The settings that `userdata` points to.
#[export]
pub fn ggml_opt_get_constant_optimizer_params(userdata: *mut c_void) -> ggml_opt_optimizer_params {
    // SAFETY: that is the caller's contract.
    *unsafe { argument::<*const ggml_opt_optimizer_params, &_>(userdata.cast(), "the optimiser's settings") }
}

/// AdamW with its default settings, and a step after each batch.
#[export]
pub fn ggml_opt_default_params(
    backend_sched: ggml_backend_sched_t,
    #[cfg(not(opt_dynamic_graphs))]
    #[otherwise(std::ptr::null_mut())]
    ctx_compute: *mut ggml_context,
    #[cfg(not(opt_dynamic_graphs))]
    #[otherwise(std::ptr::null_mut())]
    inputs: *mut ggml_tensor,
    #[cfg(not(opt_dynamic_graphs))]
    #[otherwise(std::ptr::null_mut())]
    outputs: *mut ggml_tensor,
    loss_type: ggml_opt_loss_type,
) -> ggml_opt_params {
    ggml_opt_params { ctx_compute, inputs, outputs, ..default_params(backend_sched, loss_type) }
}

pub(super) fn default_params(backend_sched: ggml_backend_sched_t, loss_type: ggml_opt_loss_type) -> ggml_opt_params {
    let mut params = ggml_opt_params {
        backend_sched,
        loss_type,
        build_type: GGML_OPT_BUILD_TYPE_OPT,
        opt_period: 1,
        get_opt_pars: Some(ggml_opt_get_default_optimizer_params),
        ..Default::default()
    };
    params.set_optimizer(GGML_OPT_OPTIMIZER_TYPE_ADAMW);
    params
}

/// Sets up training. Returns NULL if there is no memory.
#[export]
pub fn ggml_opt_init(params: ggml_opt_params) -> Option<Trainer> {
    // SAFETY: the caller keeps the scheduler and the model alive.
    Trainer::boxed(unsafe { Training::new(params) }?)
}

/// Frees what training made, and leaves the model and the scheduler. NULL is ignored.
#[export]
pub fn ggml_opt_free(opt_ctx: Option<Trainer>) {
    // SAFETY: the caller gives the context up.
    opt_ctx.inspect(|it| unsafe { it.free() });
}

/// Drops the gradients since the last step, and with `optimizer` also what AdamW remembers of earlier steps.
#[export]
pub fn ggml_opt_reset(opt_ctx: Trainer, optimizer: bool) {
    opt_ctx.reset(optimizer);
}

/// Whether the model was given once, to `ggml_opt_init`. If not, the tensors below belong to one batch's context.
#[export]
pub fn ggml_opt_static_graphs(opt_ctx: Trainer) -> bool {
    opt_ctx.has_fixed_graphs()
}

exports! {
    fn each(opt_ctx: Trainer) -> Option<Tensor>;

    /// The model's input.
    ggml_opt_inputs { Some(opt_ctx.model()?.inputs) }
    /// The model's output.
    ggml_opt_outputs { Some(opt_ctx.model()?.outputs) }
    /// What the output should be, for the caller to fill. NULL for a loss that has no labels.
    ggml_opt_labels { opt_ctx.objective()?.labels }
    /// The batch's loss. A mean is divided by `opt_period`.
    ggml_opt_loss { Some(opt_ctx.objective()?.loss) }
    /// Each example's predicted class. NULL unless the loss is cross-entropy.
    ggml_opt_pred { opt_ctx.objective()?.predictions }
    /// How many of the batch's predictions are right. NULL unless the loss is cross-entropy.
    ggml_opt_ncorrect { opt_ctx.objective()?.correct }
}

/// The sum of a trainable tensor's gradients for the current step, or NULL if it is not kept.
#[export]
pub fn ggml_opt_grad_acc(opt_ctx: Trainer, node: Tensor) -> Option<Tensor> {
    opt_ctx.accumulator(node)
}

/// The optimiser that training was set up with.
#[export]
pub fn ggml_opt_context_optimizer_type(opt_ctx: Trainer) -> OptimizerType {
    opt_ctx.optimizer_type
}

/// "adamw", "sgd" or "undefined".
#[export]
pub fn ggml_opt_optimizer_name(optimizer: Option<OptimizerType>) -> Text<'static> {
    optimizer.map_or(c"undefined", optimizer_name)
}

/// Gives the next batch's graph, if the model was not given once. The loss and the gradients go into `ctx_compute`.
#[export]
pub fn ggml_opt_prepare_alloc(opt_ctx: Trainer, ctx_compute: Context, gf: Graph, inputs: Tensor, outputs: Tensor) {
    opt_ctx.set_model(Model { context: ctx_compute, forward: gf, inputs, outputs });
}

/// Allocates the next batch, to be trained on if `backward`. Fill the inputs and labels, then call `ggml_opt_eval`.
#[export]
pub fn ggml_opt_alloc(opt_ctx: Trainer, backward: bool) {
    opt_ctx.allocate(backward);
}

/// Runs the batch, and adds it to `result` unless that is NULL. A batch that fails is logged and not added.
#[export]
pub fn ggml_opt_eval(opt_ctx: Trainer, result: Option<Tally>) {
    opt_ctx.evaluate(result.as_deref());
}

/// Computes the loss for the inputs and labels as they are, and adds it to `result` unless that is NULL.
#[export]
pub fn ggml_opt_forward(opt_ctx: Trainer, result: Option<Tally>) {
    opt_ctx.allocate(false);
    opt_ctx.evaluate(result.as_deref());
}

/// `ggml_opt_forward` with gradients, and with a step after every `opt_period` calls.
#[export]
pub fn ggml_opt_forward_backward(opt_ctx: Trainer, result: Option<Tally>) {
    opt_ctx.allocate(true);
    opt_ctx.evaluate(result.as_deref());
}
