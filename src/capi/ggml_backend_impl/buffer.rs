//! Buffers, for those who implement them.

use crate::buffer::{OwnedBuffer, multi};
use crate::capi::ggml_backend::handles;
use crate::capi::prelude::*;
use crate::report::require;

/// Makes a buffer from a backend's table and state.
#[export]
pub fn ggml_backend_buffer_init(
    buft: Option<BufferType>,
    iface: ggml_backend_buffer_i,
    context: *mut c_void,
    size: usize,
) -> Buffer {
    // SAFETY: the backend's table suits its context.
    unsafe { Buffer::new(buft, iface, context, size) }
}

/// Asks the buffer of `dst` to fetch `src` itself. Returns false if it cannot.
#[export]
pub fn ggml_backend_buffer_copy_tensor(src: ConstTensor, dst: Tensor) -> bool {
    dst.copy_directly_from(src)
}

/// Groups buffers into one that owns them.
#[export]
pub fn ggml_backend_multi_buffer_alloc_buffer(buffers: *mut ggml_backend_buffer_t, n_buffers: usize) -> Buffer {
    // SAFETY: the caller gives up that many buffers.
    let parts = unsafe { handles(buffers, n_buffers).into_iter().map(|part| OwnedBuffer::new(part)).collect() };
    multi::group(parts).release()
}

/// Whether a buffer is a group.
#[export]
pub fn ggml_backend_buffer_is_multi_buffer(buffer: Buffer) -> bool {
    multi::parts(&buffer).is_some()
}

/// Says what every buffer of a group holds.
#[export]
pub fn ggml_backend_multi_buffer_set_usage(buffer: Buffer, usage: BufferUsage) {
    require!(multi::parts(&buffer).is_some(), "a {} buffer is not a multi-buffer", buffer.kind());
    buffer.set_usage(usage)
}
