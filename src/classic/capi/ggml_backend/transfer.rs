//! Moving tensors' data.

use crate::classic::capi::prelude::*;
use crate::classic::vtable::{try_call, vouch};
use crate::core::report::require;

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
    #[cfg(not(backend_owns_buffers))]
    #[otherwise(tensor.storage().and_then(Buffer::backend))]
    backend: Option<Backend>,
    tensor: Tensor,
    data: *const c_void,
    offset: usize,
    size: usize,
) {
    tensor.require_bytes(offset, size);
    // SAFETY: the caller passes so many bytes, and the range has been checked.
    let bytes = unsafe { vouch(data) };
    if backend.and_then(|backend| try_call!(backend, set_tensor_async(tensor, bytes, offset, size))).is_none() {
        // SAFETY: the caller passes so many bytes.
        unsafe { tensor.upload(data.cast(), offset, size) }
    }
}

/// `ggml_backend_tensor_get`, which may go on until the backend is synchronized.
#[export]
pub fn ggml_backend_tensor_get_async(
    #[cfg(not(backend_owns_buffers))]
    #[otherwise(tensor.storage().and_then(Buffer::backend))]
    backend: Option<Backend>,
    tensor: ConstTensor,
    data: *mut c_void,
    offset: usize,
    size: usize,
) {
    tensor.require_bytes(offset, size);
    // SAFETY: the caller passes so many bytes, and the range has been checked.
    let bytes = unsafe { vouch(data) };
    if backend.and_then(|backend| try_call!(backend, get_tensor_async(tensor, bytes, offset, size))).is_none() {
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
