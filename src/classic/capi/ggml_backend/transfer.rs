//! Moving tensors' data.

use crate::classic::capi::prelude::*;
use crate::foreign::try_call;
use crate::report::require;

/// Writes bytes of a tensor, wherever it lies.
#[export]
pub fn ggml_backend_tensor_set(tensor: Tensor, data: *const c_void, offset: usize, size: usize) {
    // SAFETY: the caller passes so many bytes.
    unsafe { tensor.upload(data.cast(), offset, size) }
}

/// Reads bytes of a tensor, wherever it lies.
#[export]
pub fn ggml_backend_tensor_get(tensor: ConstTensor, data: *mut c_void, offset: usize, size: usize) {
    // SAFETY: the caller passes so many bytes.
    unsafe { tensor.download(data.cast(), offset, size) }
}

/// `ggml_backend_tensor_set`, which may go on until the backend is synchronized.
#[export]
pub fn ggml_backend_tensor_set_async(
    #[cfg(not(backend_owns_buffers))] backend: Option<Backend>,
    tensor: Tensor,
    data: *const c_void,
    offset: usize,
    size: usize,
) {
    #[cfg(backend_owns_buffers)]
    let backend = tensor.storage().and_then(Buffer::kind);
    tensor.require_bytes(offset, size);
    if backend.and_then(|backend| try_call!(backend, set_tensor_async(tensor.as_ptr(), data, offset, size))).is_none() {
        // SAFETY: the caller passes so many bytes.
        unsafe { tensor.upload(data.cast(), offset, size) }
    }
}

/// `ggml_backend_tensor_get`, which may go on until the backend is synchronized.
#[export]
pub fn ggml_backend_tensor_get_async(
    #[cfg(not(backend_owns_buffers))] backend: Option<Backend>,
    tensor: ConstTensor,
    data: *mut c_void,
    offset: usize,
    size: usize,
) {
    #[cfg(backend_owns_buffers)]
    let backend = tensor.storage().and_then(Buffer::kind);
    tensor.require_bytes(offset, size);
    if backend.and_then(|backend| try_call!(backend, get_tensor_async(tensor.as_ptr(), data, offset, size))).is_none() {
        // SAFETY: the caller passes so many bytes.
        unsafe { tensor.download(data.cast(), offset, size) }
    }
}

/// Copies the data of a tensor to one of the same layout, wherever the two lie.
#[export]
pub fn ggml_backend_tensor_copy(src: Tensor, dst: Tensor) {
    require!(dst.copy_from(src).is_ok(), "no memory to copy {src} between devices");
}

/// `ggml_backend_tensor_copy`, after all that the backend has been given.
#[export]
pub fn ggml_backend_tensor_copy_async(backend: Backend, src: Tensor, dst: Tensor) {
    backend.synchronize();
    require!(dst.copy_from(src).is_ok(), "no memory to copy {src} between devices");
}
