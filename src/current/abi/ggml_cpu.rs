//! The types of `ggml-cpu.h` that earlier generations have otherwise.

use super::*;

/// How to compute a graph. Get one from `ggml_graph_plan`.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_cplan {
    /// The bytes of scratch that the caller must supply. It is always 0: rggml keeps its own.
    pub work_size: usize,
    pub work_data: *mut u8,
    pub n_threads: c_int,
    /// NULL for threads that the library keeps.
    pub threadpool: *mut ggml_threadpool,
    /// Asked between nodes whether to stop.
    pub abort_callback: ggml_abort_callback,
    pub abort_callback_data: *mut c_void,
    /// Whether to use only the plain kernels.
    #[cfg(use_ref)]
    pub use_ref: bool,
}
