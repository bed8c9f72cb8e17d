//! The types of `ggml.h`.

use super::*;

/// The alignment of everything in a context.
pub const GGML_MEM_ALIGN: usize = if cfg!(target_pointer_width = "32") { 4 } else { 16 };

/// How `ggml_init` gets a context's memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_init_params {
    /// Bytes for tensors and graphs.
    pub mem_size: usize,
    /// The memory to use, or NULL to allocate it.
    pub mem_buffer: *mut c_void,
    /// Whether tensors are made without data.
    pub no_alloc: bool,
}

/// An array of up to four dimensions, and the op that computes it.
#[cfg(not(classic))]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_tensor {
    pub r#type: ggml_type,
    /// The backend buffer that holds `data`, if any.
    pub buffer: *mut ggml_backend_buffer,
    /// Elements along each dimension, innermost first.
    pub ne: [i64; GGML_MAX_DIMS],
    /// Bytes between neighbours along each dimension. `nb[0]` steps from block to block.
    pub nb: [usize; GGML_MAX_DIMS],
    pub op: ggml_op,
    pub op_params: [i32; 16],
    /// A sum of `ggml_tensor_flag` values.
    pub flags: i32,
    /// The op's operands.
    pub src: [*mut ggml_tensor; GGML_MAX_SRC],
    /// For a view, the tensor that owns the data, and the offset into it in bytes.
    pub view_src: *mut ggml_tensor,
    pub view_offs: usize,
    pub data: *mut c_void,
    pub name: [c_char; GGML_MAX_NAME],
    /// For the backend that owns the buffer.
    pub extra: *mut c_void,
    pub padding: [c_char; 8],
}

/// Told of a broken contract, just before the process aborts.
pub type ggml_abort_callback_t = Option<unsafe extern "C-unwind" fn(error_message: *const c_char)>;

/// Asked between nodes whether to stop computing a graph.
pub type ggml_abort_callback = Option<unsafe extern "C-unwind" fn(data: *mut c_void) -> bool>;

/// Receives each piece of log text.
pub type ggml_log_callback =
    Option<unsafe extern "C-unwind" fn(level: ggml_log_level, text: *const c_char, user_data: *mut c_void)>;

/// Computes share `ith` of `nth` of `dst`, from one operand.
pub type ggml_custom1_op_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        ith: c_int,
        nth: c_int,
        userdata: *mut c_void,
    ),
>;

/// Computes share `ith` of `nth` of `dst`, from two operands.
pub type ggml_custom2_op_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        b: *const ggml_tensor,
        ith: c_int,
        nth: c_int,
        userdata: *mut c_void,
    ),
>;

/// Computes share `ith` of `nth` of `dst`, from three operands.
pub type ggml_custom3_op_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        b: *const ggml_tensor,
        c: *const ggml_tensor,
        ith: c_int,
        nth: c_int,
        userdata: *mut c_void,
    ),
>;

/// Computes share `ith` of `nth` of `dst`, from the operands in its `src`.
pub type ggml_custom_op_t =
    Option<unsafe extern "C-unwind" fn(dst: *mut ggml_tensor, ith: c_int, nth: c_int, userdata: *mut c_void)>;

/// Computes `n` elements of a result from as many of one operand.
#[cfg(map_f32)]
pub type ggml_unary_op_f32_t = Option<unsafe extern "C-unwind" fn(n: c_int, dst: *mut f32, a: *const f32)>;

/// Computes `n` elements of a result from as many of two operands.
#[cfg(map_f32)]
pub type ggml_binary_op_f32_t =
    Option<unsafe extern "C-unwind" fn(n: c_int, dst: *mut f32, a: *const f32, b: *const f32)>;

/// Computes all of `dst` from one operand.
#[cfg(map_f32)]
pub type ggml_custom1_op_f32_t = Option<unsafe extern "C-unwind" fn(dst: *mut ggml_tensor, a: *const ggml_tensor)>;

/// Computes all of `dst` from two operands.
#[cfg(map_f32)]
pub type ggml_custom2_op_f32_t =
    Option<unsafe extern "C-unwind" fn(dst: *mut ggml_tensor, a: *const ggml_tensor, b: *const ggml_tensor)>;

/// Computes all of `dst` from three operands.
#[cfg(map_f32)]
pub type ggml_custom3_op_f32_t = Option<
    unsafe extern "C-unwind" fn(
        dst: *mut ggml_tensor,
        a: *const ggml_tensor,
        b: *const ggml_tensor,
        c: *const ggml_tensor,
    ),
>;

/// Identifies a kind of backend.
pub type ggml_guid = [u8; 16];
pub type ggml_guid_t = *mut ggml_guid;

/// The bits of an IEEE half-precision float.
pub type ggml_fp16_t = u16;

/// A bfloat16: the upper half of a float.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_bf16_t {
    pub bits: u16,
}

/// Decodes `k` elements, which must be whole blocks.
pub type ggml_to_float_t = Option<unsafe extern "C-unwind" fn(x: *const c_void, y: *mut f32, k: i64)>;

/// Encodes `k` elements, which must be whole blocks.
pub type ggml_from_float_t = Option<unsafe extern "C-unwind" fn(x: *const f32, y: *mut c_void, k: i64)>;

/// What there is to know of an element type. A retired type has a name and sizes of zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_type_traits {
    pub type_name: *const c_char,
    /// Elements in a block.
    pub blck_size: i64,
    /// Always zero.
    pub blck_size_interleave: i64,
    /// Bytes in a block.
    pub type_size: usize,
    pub is_quantized: bool,
    /// NULL for F32, F64, the integers, Q8_1 and Q8_K.
    pub to_float: ggml_to_float_t,
    /// NULL for F32, F64, the integers, Q8_K, IQ1_M and the types that need an importance matrix.
    pub from_float_ref: ggml_from_float_t,
}

/// How a thread pool's threads are placed and scheduled.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_threadpool_params {
    /// The cores that the threads may use. With none set, they inherit their affinity.
    pub cpumask: [bool; GGML_MAX_N_THREADS],
    pub n_threads: c_int,
    pub prio: ggml_sched_priority,
    /// How long an idle thread looks for work before it sleeps, from 0 to 100.
    pub poll: u32,
    /// Whether each thread gets one core of the mask to itself.
    pub strict_cpu: bool,
    pub paused: bool,
}

pub type ggml_threadpool_t = *mut crate::cpu::ggml_threadpool;
