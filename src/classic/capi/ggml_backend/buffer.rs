//! Buffers.

use crate::classic::backend::host;
use crate::classic::capi::prelude::*;
use crate::classic::vtable::{call, try_call};

/// The buffer's name.
#[export]
pub fn ggml_backend_buffer_name(buffer: Buffer) -> Text<'static> {
    call!(buffer, get_name())
}

/// Frees a buffer. NULL is ignored.
#[export]
pub fn ggml_backend_buffer_free(buffer: Option<Buffer>) {
    // SAFETY: the caller gives it up.
    buffer.inspect(|buffer| unsafe { buffer.free() });
}

/// A buffer's first address, which the host may be unable to read.
#[export]
pub fn ggml_backend_buffer_get_base(buffer: Buffer) -> *mut c_void {
    buffer.base().cast()
}

/// A buffer's size in bytes.
#[export]
pub fn ggml_backend_buffer_get_size(buffer: Buffer) -> usize {
    buffer.size()
}

/// What tensors in the buffer are aligned to.
#[export]
pub fn ggml_backend_buffer_get_alignment(buffer: Buffer) -> usize {
    buffer.alignment()
}

/// The bytes that a tensor takes in the buffer.
#[export]
pub fn ggml_backend_buffer_get_alloc_size(buffer: Buffer, tensor: Tensor) -> usize {
    buffer.size_of(tensor)
}

/// Tells the buffer of a tensor that now lies in it.
#[export]
pub fn ggml_backend_buffer_init_tensor(buffer: Buffer, tensor: Tensor) {
    buffer.init_tensor(tensor);
}

/// Tells the buffer that a tensor no longer lies in it.
#[export]
pub fn ggml_backend_buffer_free_tensor(buffer: Buffer, tensor: Tensor) {
    buffer.forget_tensor(tensor);
}

/// Tells the buffer that no tensor lies in it.
#[export]
pub fn ggml_backend_buffer_reset(buffer: Buffer) {
    buffer.reset();
}

/// Sets every byte.
#[export]
pub fn ggml_backend_buffer_clear(buffer: Buffer, value: u8) {
    call!(buffer, clear(value));
}

/// Whether the host can read tensors in the buffer.
#[export]
pub fn ggml_backend_buffer_is_host(buffer: Buffer) -> bool {
    buffer.is_host()
}

/// The scheduler runs a node where its weights are.
#[export]
pub fn ggml_backend_buffer_set_usage(buffer: Buffer, usage: BufferUsage) {
    // SAFETY: a handle's object is live.
    unsafe { (*buffer.as_ptr()).set_usage(usage.into_c()) }
}

/// A buffer of the caller's memory, or NULL if there is none for its header.
#[export]
pub fn ggml_backend_cpu_buffer_from_ptr(
    #[cfg(backend_owns_buffers)]
    #[otherwise(None)]
    backend_cpu: Option<Backend>,
    ptr: *mut c_void,
    size: usize,
) -> Option<Buffer> {
    // SAFETY: the caller keeps so many bytes there.
    unsafe { host::from_ptr(backend_cpu, ptr, size) }
}

/// Gives a tensor the memory at `addr` in a buffer.
#[export]
pub fn ggml_backend_tensor_alloc(buffer: Buffer, tensor: Tensor, addr: *mut c_void) {
    buffer.place(tensor, addr.addr().wrapping_sub(buffer.base().addr()));
}

/// Points a view at its source's data, in `buffer`.
#[export]
pub fn ggml_backend_view_init(buffer: Buffer, tensor: Tensor) {
    tensor.follow_owner();
    tensor.set_buffer(Some(buffer));
    buffer.init_tensor(tensor);
}
