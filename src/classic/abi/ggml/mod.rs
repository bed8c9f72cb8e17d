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
    pub backend: ggml_backend_type,
    /// The backend buffer that holds `data`, if any.
    pub buffer: *mut ggml_backend_buffer,
    /// The number of dimensions that it was made with.
    #[cfg(tensor_rank)]
    pub n_dims: c_int,
    /// Elements along each dimension, innermost first.
    pub ne: [i64; GGML_MAX_DIMS],
    /// Bytes between neighbours along each dimension. `nb[0]` steps from block to block.
    pub nb: [usize; GGML_MAX_DIMS],
    pub op: ggml_op,
    pub op_params: [i32; 16],
    /// Whether training changes it.
    pub is_param: bool,
    /// The gradient, if it is a parameter or is computed from one.
    pub grad: *mut ggml_tensor,
    /// The op's operands.
    pub src: [*mut ggml_tensor; GGML_MAX_SRC],
    /// How often the CPU has computed it.
    pub perf_runs: c_int,
    /// Always 0: only a graph counts processor time.
    pub perf_cycles: i64,
    /// How long those runs took. Of nodes that run as one, the last has all the time.
    pub perf_time_us: i64,
    /// For a view, the tensor that owns the data, and the offset into it in bytes.
    pub view_src: *mut ggml_tensor,
    pub view_offs: usize,
    pub data: *mut c_void,
    pub name: [c_char; GGML_MAX_NAME],
    /// For the backend that owns the buffer.
    pub extra: *mut c_void,
    #[cfg(tensor_rank)]
    pub padding: [c_char; 12],
    #[cfg(not(tensor_rank))]
    pub padding: [c_char; 8],
}

/// Precedes each thing in a context.
#[repr(C)]
pub struct ggml_object {
    pub offs: usize,
    pub size: usize,
    pub next: *mut ggml_object,
    pub r#type: ggml_object_type,
    pub padding: [c_char; 4],
}

/// An open-addressing set of tensors. A free slot is NULL.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_hash_set {
    pub size: usize,
    pub keys: *mut *mut ggml_tensor,
}

/// Tensors in the order in which they are computed.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_cgraph {
    /// The most nodes, and the most leaves.
    pub size: c_int,
    pub n_nodes: c_int,
    pub n_leafs: c_int,
    pub nodes: *mut *mut ggml_tensor,
    /// NULL, or each node's gradient.
    pub grads: *mut *mut ggml_tensor,
    pub leafs: *mut *mut ggml_tensor,
    pub visited_hash_table: ggml_hash_set,
    /// The order in which a node's operands are added.
    pub order: ggml_cgraph_eval_order,
    /// How often the CPU has computed it, in how many ticks of `ggml_cycles`, and in how long.
    pub perf_runs: c_int,
    pub perf_cycles: i64,
    pub perf_time_us: i64,
}

/// How to compute a graph. Get one from `ggml_graph_plan`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_cplan {
    /// The bytes of scratch that the caller must supply. It is always 0: rggml keeps its own.
    pub work_size: usize,
    pub work_data: *mut u8,
    pub n_threads: c_int,
    /// Asked between nodes whether to stop.
    pub abort_callback: ggml_abort_callback,
    pub abort_callback_data: *mut c_void,
}

/// Receives each piece of a backend's log.
pub type ggml_log_callback =
    Option<unsafe extern "C-unwind" fn(level: ggml_log_level, text: *const c_char, user_data: *mut c_void)>;

/// Stores in `s` the dot product of `n` elements of `x` and of `y`, whose type is the `vec_dot_type` of `x`'s.
pub type ggml_vec_dot_t =
    Option<unsafe extern "C-unwind" fn(n: c_int, s: *mut f32, x: *const c_void, y: *const c_void)>;

/// What there is to know of an element type. Any function may be NULL, and a retired type has sizes of zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_type_traits_t {
    pub type_name: *const c_char,
    /// Elements in a block.
    pub blck_size: c_int,
    /// Bytes in a block.
    pub type_size: usize,
    pub is_quantized: bool,
    pub to_float: ggml_to_float_t,
    pub from_float: ggml_from_float_t,
    pub from_float_reference: ggml_from_float_t,
    pub vec_dot: ggml_vec_dot_t,
    pub vec_dot_type: ggml_type,
}
