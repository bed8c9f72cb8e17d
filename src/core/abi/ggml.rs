//! The types of `ggml.h`.

use super::*;

/// The alignment of everything in a context.
pub const GGML_MEM_ALIGN: usize = if cfg!(target_pointer_width = "32") { 4 } else { 16 };

// C has only pointers to these.
pub enum ggml_context {}
pub enum ggml_threadpool {}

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

/// Told of a broken contract, just before the process aborts.
pub type ggml_abort_callback_t = Option<unsafe extern "C-unwind" fn(error_message: *const c_char)>;

/// Asked between nodes whether to stop computing a graph.
pub type ggml_abort_callback = Option<unsafe extern "C-unwind" fn(data: *mut c_void) -> bool>;

/// Receives each piece of log text.
pub type ggml_log_callback =
    Option<unsafe extern "C-unwind" fn(level: ggml_log_level, text: *const c_char, user_data: *mut c_void)>;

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

/// An 8-bit float with four bits of exponent and three of fraction.
#[cfg(fp8)]
#[allow(dead_code)]
#[repr(C)]
pub struct ggml_fp8_e4m3_t {
    pub bits: u8,
}

/// Decodes `k` elements, which must be whole blocks.
pub type ggml_to_float_t = Option<unsafe extern "C-unwind" fn(x: *const c_void, y: *mut f32, k: CCount)>;

/// Encodes `k` elements, which must be whole blocks.
pub type ggml_from_float_t = Option<unsafe extern "C-unwind" fn(x: *const f32, y: *mut c_void, k: CCount)>;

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
