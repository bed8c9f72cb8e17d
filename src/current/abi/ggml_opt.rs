//! The structs and callbacks of `ggml-opt.h`.

use super::*;

pub enum ggml_opt_dataset {}
pub enum ggml_opt_context {}
pub enum ggml_opt_result {}

pub type ggml_opt_dataset_t = *mut ggml_opt_dataset;
pub type ggml_opt_context_t = *mut ggml_opt_context;
pub type ggml_opt_result_t = *mut ggml_opt_result;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_adamw_params {
    /// The learning rate, above 0.
    pub alpha: f32,
    /// How much of the gradient's running mean is kept at each step, from 0 to 1.
    pub beta1: f32,
    /// The same for the gradient's square.
    pub beta2: f32,
    /// Added to the divisor.
    pub eps: f32,
    /// Weight decay, from 0 to 1.
    pub wd: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_sgd_params {
    /// The learning rate, above 0.
    pub alpha: f32,
    /// Weight decay, from 0 to 1.
    pub wd: f32,
}

/// The settings of one step. Only those of the optimiser in use are read.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_optimizer_params {
    pub adamw: ggml_opt_adamw_params,
    #[cfg(sgd)]
    pub sgd: ggml_opt_sgd_params,
}

/// Gives the settings before each step.
pub type ggml_opt_get_optimizer_params =
    Option<unsafe extern "C-unwind" fn(userdata: *mut c_void) -> ggml_opt_optimizer_params>;

#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_params {
    pub backend_sched: ggml_backend_sched_t,
    /// With `inputs` and `outputs`, a model whose graphs are built once. Leave all three NULL to give a new graph
    /// for each batch, with `ggml_opt_prepare_alloc`.
    pub ctx_compute: *mut ggml_context,
    pub inputs: *mut ggml_tensor,
    pub outputs: *mut ggml_tensor,
    pub loss_type: ggml_opt_loss_type,
    /// The most that will be asked for: the loss, gradients too, or steps as well.
    pub build_type: ggml_opt_build_type,
    /// How many batches' gradients are added up for one step.
    pub opt_period: i32,
    pub get_opt_pars: ggml_opt_get_optimizer_params,
    pub get_opt_pars_ud: *mut c_void,
    #[cfg(sgd)]
    pub optimizer: ggml_opt_optimizer_type,
}

/// Called after batch `ibatch` of `ibatch_max`, counted from 1, in the training or the validation part of an epoch.
/// That part started at `t_start_us`, by `ggml_time_us`.
pub type ggml_opt_epoch_callback = Option<
    unsafe extern "C-unwind" fn(
        train: bool,
        opt_ctx: ggml_opt_context_t,
        dataset: ggml_opt_dataset_t,
        result: ggml_opt_result_t,
        ibatch: i64,
        ibatch_max: i64,
        t_start_us: i64,
    ),
>;
