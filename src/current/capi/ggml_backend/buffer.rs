//! Buffer types and buffers.

use crate::current::buffer::host;
use crate::current::capi::prelude::*;
use crate::current::vtable::linked;

/// The name of a buffer type.
#[export]
pub fn ggml_backend_buft_name(buft: BufferType) -> Text<'static> {
    buft.name()
}

/// Allocates a buffer, which may be empty. Returns NULL if there is no memory.
#[export]
pub fn ggml_backend_buft_alloc_buffer(buft: BufferType, size: usize) -> Option<Buffer> {
    buft.allocate(size)
}

/// What tensors of this buffer type are aligned to.
#[export]
pub fn ggml_backend_buft_get_alignment(buft: BufferType) -> usize {
    buft.alignment()
}

/// The size of the largest buffer of this type.
#[export]
pub fn ggml_backend_buft_get_max_size(buft: BufferType) -> usize {
    buft.max_size()
}

/// Allocates a buffer for those of `tensors` that have no data. Returns NULL if none needs memory, or on failure.
#[export]
pub fn ggml_backend_buft_alloc_buffer_n(
    buft: BufferType,
    tensors: *mut *mut ggml_tensor,
    n_tensors: c_int,
) -> Option<Buffer> {
    // SAFETY: the caller gives that many tensors.
    crate::current::backend::allocate_all(unsafe { super::handles(tensors, n_tensors.max(0) as usize) }, buft)
}

/// The bytes that `ggml_backend_buft_alloc_buffer_n` would allocate.
#[export]
pub fn ggml_backend_buft_get_alloc_size_n(buft: BufferType, tensors: *mut *mut ggml_tensor, n_tensors: c_int) -> usize {
    // SAFETY: the caller gives that many tensors.
    crate::current::backend::size_of_all(unsafe { super::handles(tensors, n_tensors.max(0) as usize) }, buft)
}

/// The bytes that a tensor takes in this buffer type, with any padding.
#[export]
pub fn ggml_backend_buft_get_alloc_size(buft: BufferType, tensor: ConstTensor) -> usize {
    buft.size_of(tensor)
}

/// Whether the host can read tensors of this buffer type, in the usual layout.
#[export]
pub fn ggml_backend_buft_is_host(buft: BufferType) -> bool {
    buft.is_host()
}

/// The device that a buffer type belongs to, or NULL.
#[export]
pub fn ggml_backend_buft_get_device(buft: BufferType) -> Option<Device> {
    linked!(buft, device)
}

/// The name of a buffer's type.
#[export]
pub fn ggml_backend_buffer_name(buffer: Buffer) -> Text<'static> {
    buffer.kind().name()
}

/// Frees a buffer. NULL is ignored.
#[export]
pub fn ggml_backend_buffer_free(buffer: Option<Buffer>) {
    if let Some(buffer) = buffer {
        // SAFETY: the caller gives the buffer up.
        unsafe { buffer.free() }
    }
}

/// A buffer's first address, which the host may be unable to read. NULL for an empty buffer.
#[export]
pub fn ggml_backend_buffer_get_base(buffer: Buffer) -> *mut c_void {
    buffer.base().cast()
}

/// A buffer's size in bytes.
#[export]
pub fn ggml_backend_buffer_get_size(buffer: Buffer) -> usize {
    buffer.size()
}

/// Lets the backend attach its own state to a tensor that lies in the buffer.
#[export]
pub fn ggml_backend_buffer_init_tensor(buffer: Buffer, tensor: Tensor) -> Placed {
    buffer.init_tensor(tensor).into_c()
}

/// What tensors in a buffer are aligned to.
#[export]
pub fn ggml_backend_buffer_get_alignment(buffer: Buffer) -> usize {
    buffer.kind().alignment()
}

/// The size of the largest buffer of the same type.
#[export]
pub fn ggml_backend_buffer_get_max_size(buffer: Buffer) -> usize {
    buffer.kind().max_size()
}

/// The bytes that a tensor takes in a buffer, with any padding.
#[export]
pub fn ggml_backend_buffer_get_alloc_size(buffer: Buffer, tensor: ConstTensor) -> usize {
    buffer.kind().size_of(tensor)
}

/// Sets every byte of a buffer.
#[export]
pub fn ggml_backend_buffer_clear(buffer: Buffer, value: u8) {
    buffer.clear(value)
}

/// Whether the host can read tensors in a buffer, in the usual layout.
#[export]
pub fn ggml_backend_buffer_is_host(buffer: Buffer) -> bool {
    buffer.is_host()
}

/// Says what a buffer holds. The scheduler runs an op where its weights are.
#[export]
pub fn ggml_backend_buffer_set_usage(buffer: Buffer, usage: BufferUsage) {
    buffer.set_usage(usage);
    crate::current::backend::meta::set_usage_of_parts(buffer, usage);
}

/// What a buffer is said to hold.
#[export]
pub fn ggml_backend_buffer_get_usage(buffer: Buffer) -> BufferUsage {
    buffer.usage()
}

/// A buffer's type.
#[export]
pub fn ggml_backend_buffer_get_type(buffer: Buffer) -> BufferType {
    buffer.kind()
}

/// Drops the state that a buffer keeps for its tensors.
#[export]
pub fn ggml_backend_buffer_reset(buffer: Buffer) {
    buffer.reset()
}

/// Gives a tensor that has no data the memory at `addr`, in `buffer`.
#[export]
pub fn ggml_backend_tensor_alloc(buffer: Buffer, tensor: Tensor, addr: *mut c_void) -> Placed {
    buffer.place(tensor, addr.addr().wrapping_sub(buffer.base().addr())).into_c()
}

/// Points a view at the data of its source, which is in a buffer.
#[export]
pub fn ggml_backend_view_init(tensor: Tensor) -> Placed {
    tensor.init_view().into_c()
}

/// Makes a buffer of the caller's memory, which is aligned to 32 bytes and outlives it.
#[export]
pub fn ggml_backend_cpu_buffer_from_ptr(ptr: *mut c_void, size: usize) -> Option<Buffer> {
    // SAFETY: the caller's memory has that size.
    unsafe { host::from_ptr(ptr, size) }
}

/// The buffer type of ordinary memory.
#[export]
pub fn ggml_backend_cpu_buffer_type() -> BufferType {
    host::buffer_type()
}
