//! Looking inside the meta device.

use crate::core::report::fatal;
use crate::current::backend::meta;
use crate::current::capi::prelude::*;

fn members(backend: &Backend) -> &[Backend] {
    meta::members(backend).unwrap_or_else(|| fatal!("{backend} is not a meta backend"))
}

/// Whether a backend belongs to a meta device.
#[export]
pub fn ggml_backend_is_meta(backend: Option<Backend>) -> bool {
    backend.is_some_and(|backend| meta::members(&backend).is_some())
}

/// Whether a buffer belongs to a meta device.
#[export]
pub fn ggml_backend_buffer_is_meta(buf: Option<Buffer>) -> bool {
    buf.is_some_and(meta::is_meta_buffer)
}

/// Whether a buffer type belongs to a meta device.
#[export]
pub fn ggml_backend_buft_is_meta(buft: Option<BufferType>) -> bool {
    buft.is_some_and(meta::is_meta_type)
}

/// How many backends a meta backend drives.
#[export]
pub fn ggml_backend_meta_n_backends(meta_backend: Backend) -> usize {
    members(&meta_backend).len()
}

/// One of the backends that a meta backend drives.
#[export]
pub fn ggml_backend_meta_simple_backend(meta_backend: Backend, index: usize) -> Backend {
    *members(&meta_backend).get(index).unwrap_or_else(|| fatal!("{meta_backend} has no backend {index}"))
}

/// Allocates a context's tensors in a meta buffer type, giving each device only its own parts.
#[export]
pub fn ggml_backend_meta_alloc_ctx_tensors_from_buft(ctx: Context, buft: BufferType) -> Option<Buffer> {
    meta::allocate_tensors(ctx.tensors(), buft)
}

/// Sets the use of each device's part of a meta buffer.
#[export]
pub fn ggml_backend_meta_buffer_set_usage(buffer: Buffer, usage: BufferUsage) {
    meta::set_usage_of_parts(buffer, usage);
}
