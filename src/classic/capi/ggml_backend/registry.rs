//! The list of backends. The CPU is the first.

use crate::classic::backend::registry;
use crate::classic::capi::prelude::*;

/// The number of backends.
#[export]
pub fn ggml_backend_reg_get_count() -> usize {
    registry::count()
}

/// The place of a backend in the list, or `SIZE_MAX`.
#[export]
pub fn ggml_backend_reg_find_by_name(name: Text) -> usize {
    registry::find(name.to_bytes()).unwrap_or(usize::MAX)
}

/// Starts the backend that "NAME" or "NAME:PARAMETERS" describes, or returns NULL.
#[export]
pub fn ggml_backend_reg_init_backend_from_str(backend_str: Text) -> Option<Backend> {
    registry::start_described(backend_str)
}

/// The name of backend `i`.
#[export]
pub fn ggml_backend_reg_get_name(i: usize) -> Text<'static> {
    registry::get(i).name
}

/// Starts backend `i`, or returns NULL.
#[export]
pub fn ggml_backend_reg_init_backend(i: usize, params: Option<Text>) -> Option<Backend> {
    registry::get(i).start(params)
}

/// The type of buffer that backend `i` computes on.
#[export]
pub fn ggml_backend_reg_get_default_buffer_type(i: usize) -> BufferType {
    registry::get(i).kind
}

/// A new buffer for backend `i`, or NULL if there is no memory.
#[export]
pub fn ggml_backend_reg_alloc_buffer(i: usize, size: usize) -> Option<Buffer> {
    registry::get(i).kind.allocate(size)
}
