//! The machine.

use crate::core::cpu::numa;
use crate::front::capi::prelude::*;

/// Spreads threads over a machine's NUMA nodes. Call it once, before computing.
#[export(instead)]
pub fn ggml_numa_init() {
    numa::init(NumaStrategy::Distribute);
}

exports! {
    fn each() -> c_int;

    /// Always 0: rggml does not use BLAS.
    ggml_cpu_has_blas { 0 }
    /// Always 0: rggml does not use CLBlast.
    ggml_cpu_has_clblast { 0 }
    /// Always 0: rggml does not use cuBLAS.
    ggml_cpu_has_cublas { 0 }
    /// Always 0: rggml does not use a BLAS for GPUs.
    ggml_cpu_has_gpublas { 0 }
    /// Always 0: Metal is the application's to link, and works all the same.
    ggml_cpu_has_metal { 0 }
}
