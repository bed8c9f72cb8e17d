//! Buffers, for those who implement them.

use crate::core::report::{logged, require};
use crate::current::buffer::{OwnedBuffer, multi};
use crate::current::capi::ggml_backend::handles;
use crate::current::capi::prelude::*;
use rggml_fallible::try_vec;

/// Makes a buffer from a backend's table and state. If there is no memory, it has the table free the state, and returns NULL.
#[export]
pub fn ggml_backend_buffer_init(
    buft: Option<BufferType>,
    iface: ggml_backend_buffer_i,
    context: *mut c_void,
    size: usize,
) -> Option<Buffer> {
    // SAFETY: the backend's table suits its context.
    unsafe { Buffer::new(buft, iface, context, size) }
}

/// Asks the buffer of `dst` to fetch `src` itself. Returns false if it cannot.
#[export]
pub fn ggml_backend_buffer_copy_tensor(src: ConstTensor, dst: Tensor) -> bool {
    dst.copy_directly_from(src)
}

/// Groups buffers into one that owns them. If there is no memory, it frees them and returns NULL.
#[export]
pub fn ggml_backend_multi_buffer_alloc_buffer(buffers: *mut ggml_backend_buffer_t, n_buffers: usize) -> Option<Buffer> {
    // SAFETY: the caller gives up that many buffers.
    let mut given = unsafe { handles(buffers, n_buffers).map(|part| OwnedBuffer::new(part)) };
    let parts = logged(try_vec(&mut given));
    given.for_each(drop);
    Some(multi::group(parts?)?.release())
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

/// Whether a backend may want more memory for this op's result than its size.
#[export]
pub fn ggml_op_alloc_size_may_expand(op: ggml_op) -> bool {
    op.checked().is_some_and(Op::may_need_more_memory)
}
