//! Placing tensors one after another.

use crate::backend::{allocate_all, size_of_all, tensors_of};
use crate::capi::prelude::*;

/// Starts placing tensors at the beginning of a buffer.
#[export]
pub fn ggml_tallocr_new(buffer: Buffer) -> ggml_tallocr {
    ggml_tallocr::new(buffer)
}

/// Places a tensor after the last. Returns `GGML_STATUS_ALLOC_FAILED` if the buffer is full.
#[cfg(alloc_status)]
#[export]
pub fn ggml_tallocr_alloc(talloc: &mut ggml_tallocr, tensor: Tensor) -> Status {
    crate::foreign::status(talloc.place(tensor))
}

/// Places a tensor after the last. The buffer must have room.
#[cfg(not(alloc_status))]
#[export]
pub fn ggml_tallocr_alloc(talloc: &mut ggml_tallocr, tensor: Tensor) {
    crate::buffer::insist(talloc.place(tensor));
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
