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

/// Identifies a kind of backend.
pub type ggml_guid = [u8; 16];
pub type ggml_guid_t = *mut ggml_guid;
