//! Allocating tensors one by one.

use crate::classic::capi::prelude::*;

/// An allocator over the caller's memory. NULL if there is no memory.
#[export]
pub fn ggml_tallocr_new(data: *mut c_void, size: usize, alignment: usize) -> Option<TensorAllocator> {
    // SAFETY: the caller keeps so many bytes there.
    unsafe { TensorAllocator::over(data, size, alignment) }
}

/// An allocator that has no memory, and only measures what would be needed. NULL if there is no memory.
#[export]
pub fn ggml_tallocr_new_measure(alignment: usize) -> Option<TensorAllocator> {
    TensorAllocator::measuring(alignment)
}

/// An allocator over a buffer, which the caller still owns. NULL if there is no memory.
#[export]
pub fn ggml_tallocr_new_from_buffer(buffer: Buffer) -> Option<TensorAllocator> {
    TensorAllocator::borrowing(buffer)
}

/// An allocator with a new buffer of a backend's. NULL if there is no memory.
#[export]
pub fn ggml_tallocr_new_from_backend(backend: Backend, size: usize) -> Option<TensorAllocator> {
    TensorAllocator::owning(backend.buffer_type(), size)
}

/// An allocator that measures for a backend's buffers. NULL if there is no memory.
#[export]
pub fn ggml_tallocr_new_measure_from_backend(backend: Backend) -> Option<TensorAllocator> {
    TensorAllocator::measuring_for(backend.buffer_type())
}

/// An allocator with a new buffer of a type. NULL if there is no memory.
#[export]
pub fn ggml_tallocr_new_from_buft(buft: BufferType, size: usize) -> Option<TensorAllocator> {
    TensorAllocator::owning(buft, size)
}

/// An allocator that measures for buffers of a type. NULL if there is no memory.
#[export]
pub fn ggml_tallocr_new_measure_from_buft(buft: BufferType) -> Option<TensorAllocator> {
    TensorAllocator::measuring_for(buft)
}

/// Frees an allocator, and its buffer if it made that. NULL is ignored.
#[export]
pub fn ggml_tallocr_free(talloc: Option<TensorAllocator>) {
    // SAFETY: the caller gives it up.
    talloc.inspect(|allocator| unsafe { allocator.free() });
}

/// The allocator's buffer.
#[export]
pub fn ggml_tallocr_get_buffer(talloc: TensorAllocator) -> Buffer {
    talloc.buffer()
}

/// Whether it only measures.
#[export]
pub fn ggml_tallocr_is_measure(talloc: TensorAllocator) -> bool {
    talloc.is_measuring()
}

/// Takes back all its memory.
#[export]
pub fn ggml_tallocr_reset(talloc: TensorAllocator) {
    talloc.reset();
}

/// Gives a tensor its memory, and aborts if there is no room.
#[export]
pub fn ggml_tallocr_alloc(talloc: TensorAllocator, tensor: Tensor) {
    talloc.allocate(tensor);
}

/// The most of the buffer that has been in use.
#[export]
pub fn ggml_tallocr_max_size(talloc: TensorAllocator) -> usize {
    talloc.peak()
}

/// Puts a context's tensors that have no data in one new buffer. NULL if there are none, or there is no memory.
#[export]
pub fn ggml_backend_alloc_ctx_tensors_from_buft(ctx: Context, buft: BufferType) -> Option<Buffer> {
    crate::classic::alloc::allocate_all(ctx.tensors(), buft)
}

/// The same in a backend's default type of buffer.
#[export]
pub fn ggml_backend_alloc_ctx_tensors(ctx: Context, backend: Backend) -> Option<Buffer> {
    crate::classic::alloc::allocate_all(ctx.tensors(), backend.buffer_type())
}
