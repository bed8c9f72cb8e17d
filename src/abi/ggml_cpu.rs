//! The types of `ggml-cpu.h`.

use super::*;

/// How to compute a graph. Get one from `ggml_graph_plan`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_cplan {
    /// The bytes of scratch that the caller must supply. It is always 0: rggml keeps its own.
    pub work_size: usize,
    pub work_data: *mut u8,
    pub n_threads: c_int,
    /// NULL for threads that the library keeps.
    pub threadpool: *mut crate::cpu::ggml_threadpool,
    /// Asked between nodes whether to stop.
    pub abort_callback: ggml_abort_callback,
    pub abort_callback_data: *mut c_void,
    /// Whether to use only the plain kernels.
    #[cfg(use_ref)]
    pub use_ref: bool,
}

/// Stores in `s` the dot product of `n` elements of `x` and of `y`, whose type is the `vec_dot_type` of `x`'s.
/// `nrc` must be 1, and the strides are unused.
pub type ggml_vec_dot_t = Option<
    unsafe extern "C-unwind" fn(
        n: c_int,
        s: *mut f32,
        bs: usize,
        x: *const c_void,
        bx: usize,
        y: *const c_void,
        by: usize,
        nrc: c_int,
    ),
>;

/// Row functions for an element type. Either may be NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_type_traits_cpu {
    pub from_float: ggml_from_float_t,
    pub vec_dot: ggml_vec_dot_t,
    /// The type of `vec_dot`'s second row.
    pub vec_dot_type: ggml_type,
    /// Rows that `vec_dot` takes at once.
    pub nrows: i64,
}
