//! The structs and callbacks of `gguf.h`.

use super::*;

/// What to make while reading a file.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct gguf_init_params {
    /// Leaves the tensors' data in the file.
    pub no_alloc: bool,
    /// If not NULL, receives a new context with the file's tensors. The caller frees it.
    pub ctx: *mut *mut ggml_context,
}

/// Copies up to `len` bytes from `offset` in a file to `output`, and returns how many it copied.
pub type gguf_reader_callback_t =
    Option<unsafe extern "C-unwind" fn(userdata: *mut c_void, output: *mut c_void, offset: u64, len: usize) -> usize>;
