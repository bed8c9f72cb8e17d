//! The functions of `ggml-backend-impl.h`, which backends use.

use crate::classic::capi::prelude::*;

/// A buffer with this table and context, or NULL if there is no memory for its header.
#[export]
pub fn ggml_backend_buffer_init(
    #[cfg(backend_owns_buffers)] owner: Option<Backend>,
    #[cfg(not(backend_owns_buffers))] owner: Option<BufferType>,
    iface: ggml_backend_buffer_i,
    context: *mut c_void,
    size: usize,
) -> Option<Buffer> {
    // SAFETY: the backend vouches for its table.
    unsafe { Buffer::new(owner, iface, context, size) }
}

/// Asks the buffer of `dst` to fetch `src` itself. Returns false if it cannot.
#[export]
pub fn ggml_backend_buffer_copy_tensor(src: ConstTensor, dst: Tensor) -> bool {
    dst.copy_directly_from(src)
}

/// Adds a backend to the list.
#[cfg(not(backend_owns_buffers))]
#[export]
pub fn ggml_backend_register(
    name: Text,
    init_fn: ggml_backend_init_fn,
    default_buffer_type: BufferType,
    user_data: *mut c_void,
) {
    crate::classic::backend::registry::add(name, init_fn, default_buffer_type, user_data);
}
