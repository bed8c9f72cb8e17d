//! The types of `ggml.h`.

// Some of these are only for C's own code.
#![allow(dead_code)]

#[path = "../../../parts/of_2023/abi.rs"]
pub mod of_2023;
pub mod optimizer;

use super::*;

/// An array of up to four dimensions, and the op that computes it.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_tensor {
    pub r#type: ggml_type,
    pub backend: ggml_backend,
    /// The number of dimensions that it was made with.
    pub n_dims: c_int,
    /// Elements along each dimension, innermost first.
    pub ne: [i64; GGML_MAX_DIMS],
    /// Bytes between neighbours along each dimension. `nb[0]` steps from block to block.
    pub nb: [usize; GGML_MAX_DIMS],
    pub op: ggml_op,
    /// Whether training changes it.
    pub is_param: bool,
    /// The gradient, if it is a parameter or is computed from one.
    pub grad: *mut ggml_tensor,
    /// The op's operands. If it has parameters, one of these is a small tensor that holds them.
    pub src0: *mut ggml_tensor,
    pub src1: *mut ggml_tensor,
    pub opt: [*mut ggml_tensor; GGML_MAX_OPT],
    /// Always 0: each kernel shares out its own work.
    pub n_tasks: c_int,
    /// How often it has been computed.
    pub perf_runs: c_int,
    /// Always 0: only a graph counts processor time.
    pub perf_cycles: i64,
    /// How long those runs took. Of nodes that run as one, the last has all the time.
    pub perf_time_us: i64,
    pub data: *mut c_void,
    pub name: [c_char; GGML_MAX_NAME],
    /// For the caller's GPU code.
    pub extra: *mut c_void,
    pub padding: [c_char; 4],
}

/// Precedes each thing in a context.
#[repr(C)]
pub struct ggml_object {
    pub offs: usize,
    pub size: usize,
    pub next: *mut ggml_object,
    pub padding: [c_char; 8],
}

/// Tensors in the order in which they are computed. All zeros is an empty one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_cgraph {
    pub n_nodes: c_int,
    pub n_leafs: c_int,
    /// The most threads to compute it on. With 0 or less it is `GGML_DEFAULT_N_THREADS`.
    pub n_threads: c_int,
    /// Never read or written: rggml keeps its own memory to work in.
    pub work_size: usize,
    pub work: *mut ggml_tensor,
    pub nodes: [*mut ggml_tensor; GGML_MAX_NODES],
    /// Each node's gradient, or NULL.
    pub grads: [*mut ggml_tensor; GGML_MAX_NODES],
    pub leafs: [*mut ggml_tensor; GGML_MAX_NODES],
    /// How often it has been computed, in how many ticks of `ggml_cycles`, and in how long.
    pub perf_runs: c_int,
    pub perf_cycles: i64,
    pub perf_time_us: i64,
}

/// Decodes `k` elements, which must be whole blocks.
pub type dequantize_row_q_t = Option<unsafe extern "C-unwind" fn(x: *const c_void, y: *mut f32, k: c_int)>;

/// Encodes `k` elements, which must be whole blocks.
pub type quantize_row_q_t = Option<unsafe extern "C-unwind" fn(x: *const f32, y: *mut c_void, k: c_int)>;

/// Stores in `s` the dot product of `n` elements of `x` and of `y`, whose type is the `vec_dot_type` of `x`'s.
pub type vec_dot_q_t = Option<unsafe extern "C-unwind" fn(n: c_int, s: *mut f32, x: *const c_void, y: *const c_void)>;

/// A quantised type's row functions. Any may be NULL.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct quantize_fns_t {
    pub dequantize_row_q: dequantize_row_q_t,
    pub quantize_row_q: quantize_row_q_t,
    pub quantize_row_q_reference: quantize_row_q_t,
    /// Encodes a row as `vec_dot_type`.
    pub quantize_row_q_dot: quantize_row_q_t,
    pub vec_dot_q: vec_dot_q_t,
    pub vec_dot_type: ggml_type,
}
