//! The types of `ggml.h` that stayed the same through 2023.

use crate::front::abi::*;

/// Memory of the caller's that new tensors take their data from, starting at `offs`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_scratch {
    pub offs: usize,
    pub size: usize,
    pub data: *mut c_void,
}

/// One thread's share of a node, for backends that keep to ggml's own phases. rggml makes none.
#[repr(C)]
pub struct ggml_compute_params {
    pub r#type: ggml_task_type,
    pub ith: c_int,
    pub nth: c_int,
    pub wsize: usize,
    pub wdata: *mut c_void,
}

/// On ARM these releases use `__fp16`, which travels in the low half of a float's register.
#[cfg(target_arch = "aarch64")]
pub type HalfByValue = f32;
#[cfg(not(target_arch = "aarch64"))]
pub type HalfByValue = u16;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_lbfgs_params {
    /// The steps that it remembers.
    pub m: c_int,
    /// The most steps, or 0.
    pub n_iter: c_int,
    pub max_linesearch: c_int,
    /// Stops when the gradient's norm is this share of the parameters'.
    pub eps: f32,
    /// The line search's constants for a sufficient decrease, and for curvature.
    pub ftol: f32,
    pub wolfe: f32,
    pub min_step: f32,
    pub max_step: f32,
    pub linesearch: ggml_linesearch,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_opt_lbfgs_state {
    /// The parameters and their gradient, now and a step ago, and the direction of search.
    pub x: *mut ggml_tensor,
    pub xp: *mut ggml_tensor,
    pub g: *mut ggml_tensor,
    pub gp: *mut ggml_tensor,
    pub d: *mut ggml_tensor,
    /// Past losses.
    pub pf: *mut ggml_tensor,
    /// For each step remembered: its weight, its curvature, and the changes in the parameters and the gradient.
    pub lmal: *mut ggml_tensor,
    pub lmys: *mut ggml_tensor,
    pub lms: *mut ggml_tensor,
    pub lmy: *mut ggml_tensor,
    pub fx_best: f32,
    pub step: f32,
    /// Unused.
    pub j: c_int,
    /// The number of the next step, and where it will be remembered.
    pub k: c_int,
    pub end: c_int,
    pub n_no_improvement: c_int,
}
