//! The functions of `ggml-backend-impl.h`, which backends use.

use crate::classic::capi::prelude::*;

/// A buffer with this table and context, or NULL if there is no memory for its header.
#[export]
pub fn ggml_backend_buffer_init(
    #[cfg(backend_owns_buffers)]
    #[otherwise(None)]
    backend: Option<Backend>,
    #[cfg(not(backend_owns_buffers))]
    #[otherwise(None)]
    buft: Option<BufferType>,
    iface: ggml_backend_buffer_i,
    context: *mut c_void,
    size: usize,
) -> Option<Buffer> {
    // SAFETY: the backend vouches for its table.
    unsafe { Buffer::new(buft.or(backend.map(BufferType::Backend)), iface, context, size) }
}

/// Asks the buffer of `dst` to fetch `src` itself. Returns false if it cannot.
#[export]
pub fn ggml_backend_buffer_copy_tensor(src: ConstTensor, dst: Tensor) -> bool {
    dst.copy_directly_from(src)
}

/// Adds a backend to the list.
#[export]
pub fn ggml_backend_register(
    name: Text,
    init_fn: ggml_backend_init_fn,
    default_buffer_type: BufferType,
    user_data: *mut c_void,
) {
    // SAFETY: the caller gives a function with its data.
    crate::classic::backend::registry::add(name, unsafe { Hook::new(init_fn, user_data) }, default_buffer_type);
}
