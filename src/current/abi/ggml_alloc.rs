//! The types of `ggml-alloc.h`.

use super::*;

/// Places tensors in one buffer, each after the last.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_tallocr {
    pub buffer: ggml_backend_buffer_t,
    pub base: *mut c_void,
    pub alignment: usize,
    /// Where the next tensor goes.
    pub offset: usize,
}
