//! Placing tensors one after another.

use crate::current::backend::{allocate_all, size_of_all, tensors_of};
use crate::current::capi::prelude::*;

/// Starts placing tensors at the beginning of a buffer.
#[export]
pub fn ggml_tallocr_new(buffer: Buffer) -> ggml_tallocr {
    ggml_tallocr::new(buffer)
}

/// Places a tensor after the last. Returns `GGML_STATUS_ALLOC_FAILED` if the buffer is full.
#[export]
pub fn ggml_tallocr_alloc(talloc: &mut ggml_tallocr, tensor: Tensor) -> Placed {
    // SAFETY: the caller keeps the allocator's buffer.
    let buffer = unsafe { argument(talloc.buffer, "a tensor allocator's buffer") };
    talloc.place(buffer, tensor).into_c()
}

/// The bytes that `ggml_backend_alloc_ctx_tensors_from_buft` would allocate.
#[export]
pub fn ggml_backend_alloc_ctx_tensors_from_buft_size(ctx: Context, buft: BufferType) -> usize {
    size_of_all(tensors_of(ctx), buft)
}

/// Allocates a buffer for the tensors of a `no_alloc` context that have no data.
/// Returns NULL if none needs memory, or on failure, which leaves them unallocated.
#[export]
pub fn ggml_backend_alloc_ctx_tensors_from_buft(ctx: Context, buft: BufferType) -> Option<Buffer> {
    allocate_all(tensors_of(ctx), buft)
}

/// `ggml_backend_alloc_ctx_tensors_from_buft` with a backend's preferred buffer type.
#[export]
pub fn ggml_backend_alloc_ctx_tensors(ctx: Context, backend: Backend) -> Option<Buffer> {
    allocate_all(tensors_of(ctx), backend.device().buffer_type())
}
