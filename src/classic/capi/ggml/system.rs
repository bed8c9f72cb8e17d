//! The machine.

use crate::classic::capi::prelude::*;
use crate::cpu::numa;

/// Spreads threads over a machine's NUMA nodes. Call it once, before computing.
#[export]
pub fn ggml_numa_init() {
    numa::init(NumaStrategy::Distribute);
}

/// Whether `ggml_numa_init` found more than one node.
#[export]
pub fn ggml_is_numa() -> bool {
    numa::is_numa()
}

/// Always 0: rggml does not use BLAS.
#[export]
pub fn ggml_cpu_has_blas() -> c_int {
    0
}

/// Always 0: rggml does not use CLBlast.
#[export]
pub fn ggml_cpu_has_clblast() -> c_int {
    0
}

/// Always 0: rggml does not use cuBLAS.
#[export]
pub fn ggml_cpu_has_cublas() -> c_int {
    0
}

/// Always 0: rggml does not use a BLAS for GPUs.
#[export]
pub fn ggml_cpu_has_gpublas() -> c_int {
    0
}

/// Always 0: Metal is the application's to link, and works all the same.
#[export]
pub fn ggml_cpu_has_metal() -> c_int {
    0
}
