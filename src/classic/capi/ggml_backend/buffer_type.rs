//! Kinds of memory.

use crate::classic::backend::host;
use crate::classic::capi::prelude::*;
use crate::classic::vtable::{call, try_call};

/// The type's name.
#[export]
pub fn ggml_backend_buft_name(buft: BufferType) -> Option<Text<'static>> {
    Some(call!(buft.table()?, get_name()))
}

/// A new buffer, or NULL if there is no memory.
#[export]
pub fn ggml_backend_buft_alloc_buffer(buft: BufferType, size: usize) -> Option<Buffer> {
    buft.allocate(size)
}

/// What tensors in such a buffer are aligned to.
#[export]
pub fn ggml_backend_buft_get_alignment(buft: BufferType) -> usize {
    buft.alignment()
}

/// The bytes that a tensor takes in such a buffer.
#[export]
pub fn ggml_backend_buft_get_alloc_size(buft: BufferType, tensor: Tensor) -> usize {
    buft.size_of(tensor)
}

/// Whether the backend can compute on tensors in such a buffer.
#[export]
pub fn ggml_backend_buft_supports_backend(buft: BufferType, backend: Backend) -> bool {
    buft.suits(backend)
}

/// Whether the host can read tensors in such a buffer.
#[export]
pub fn ggml_backend_buft_is_host(buft: BufferType) -> bool {
    buft.is_host()
}

/// A buffer's type.
#[export]
pub fn ggml_backend_buffer_type(buffer: Buffer) -> Option<BufferType> {
    buffer.kind()
}

/// A buffer's type.
#[export]
pub fn ggml_backend_buffer_get_type(buffer: Buffer) -> Option<BufferType> {
    buffer.kind()
}

/// The type of buffer that a backend computes on.
#[export]
pub fn ggml_backend_get_default_buffer_type(backend: Backend) -> BufferType {
    backend.buffer_type()
}

/// Ordinary memory.
#[export]
pub fn ggml_backend_cpu_buffer_type() -> BufferType {
    host::buffer_type()
}
