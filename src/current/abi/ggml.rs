//! The types of `ggml.h` that earlier generations have otherwise.

use super::*;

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

pub type ggml_threadpool_t = *mut ggml_threadpool;

#[cfg(tensor_typedef)]
#[allow(dead_code)]
pub type ggml_tensor_t = *mut ggml_tensor;
