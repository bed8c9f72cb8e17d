//! Moving tensors' data.

use crate::core::report::require;
use crate::current::buffer::Region;
use crate::current::capi::prelude::*;

/// Writes `size` bytes at `offset` in a tensor's data.
#[export]
pub fn ggml_backend_tensor_set(tensor: Tensor, data: *const c_void, offset: usize, size: usize) {
    // SAFETY: the caller's memory covers the region.
    unsafe { tensor.upload(data.cast(), Region::run(offset, size)) }
}

/// Reads `size` bytes at `offset` in a tensor's data.
#[export]
pub fn ggml_backend_tensor_get(tensor: ConstTensor, data: *mut c_void, offset: usize, size: usize) {
    // SAFETY: the caller's memory covers the region.
    unsafe { tensor.download(data.cast(), Region::run(offset, size)) }
}

/// Writes `n_copies` evenly spaced runs of `size` bytes.
#[export]
pub fn ggml_backend_tensor_set_2d(
    tensor: Tensor,
    data: *const c_void,
    offset: usize,
    size: usize,
    n_copies: usize,
    stride_tensor: usize,
    stride_data: usize,
) {
    let region = Region { offset, size, count: n_copies, tensor_stride: stride_tensor, data_stride: stride_data };
    // SAFETY: the caller's memory covers the region.
    unsafe { tensor.upload(data.cast(), region) }
}

/// Reads `n_copies` evenly spaced runs of `size` bytes.
#[export]
pub fn ggml_backend_tensor_get_2d(
    tensor: ConstTensor,
    data: *mut c_void,
    offset: usize,
    size: usize,
    n_copies: usize,
    stride_tensor: usize,
    stride_data: usize,
) {
    let region = Region { offset, size, count: n_copies, tensor_stride: stride_tensor, data_stride: stride_data };
    // SAFETY: the caller's memory covers the region.
    unsafe { tensor.download(data.cast(), region) }
}

/// Sets `size` bytes at `offset` in a tensor's data to `value`.
#[export]
pub fn ggml_backend_tensor_memset(tensor: Tensor, value: u8, offset: usize, size: usize) {
    tensor.fill_bytes(value, offset, size)
}

/// Queues `ggml_backend_tensor_set`. Keep `data` unchanged until the backend is synchronised.
#[export]
pub fn ggml_backend_tensor_set_async(
    backend: Backend,
    tensor: Tensor,
    data: *const c_void,
    offset: usize,
    size: usize,
) {
    // SAFETY: the caller's memory covers the region.
    unsafe { backend.queue_upload(tensor, data.cast(), Region::run(offset, size)) }
}

/// Queues `ggml_backend_tensor_get`. `data` is ready once the backend is synchronised.
#[export]
pub fn ggml_backend_tensor_get_async(
    backend: Backend,
    tensor: ConstTensor,
    data: *mut c_void,
    offset: usize,
    size: usize,
) {
    // SAFETY: the caller's memory covers the region.
    unsafe { backend.queue_download(tensor, data.cast(), Region::run(offset, size)) }
}

/// Queues `ggml_backend_tensor_set_2d`.
#[export]
pub fn ggml_backend_tensor_set_2d_async(
    backend: Backend,
    tensor: Tensor,
    data: *const c_void,
    offset: usize,
    size: usize,
    n_copies: usize,
    stride_tensor: usize,
    stride_data: usize,
) {
    let region = Region { offset, size, count: n_copies, tensor_stride: stride_tensor, data_stride: stride_data };
    // SAFETY: the caller's memory covers the region.
    unsafe { backend.queue_upload(tensor, data.cast(), region) }
}

/// Queues `ggml_backend_tensor_get_2d`.
#[export]
pub fn ggml_backend_tensor_get_2d_async(
    backend: Backend,
    tensor: ConstTensor,
    data: *mut c_void,
    offset: usize,
    size: usize,
    n_copies: usize,
    stride_tensor: usize,
    stride_data: usize,
) {
    let region = Region { offset, size, count: n_copies, tensor_stride: stride_tensor, data_stride: stride_data };
    // SAFETY: the caller's memory covers the region.
    unsafe { backend.queue_download(tensor, data.cast(), region) }
}

/// Copies data between tensors of the same layout, in any buffers.
#[export]
pub fn ggml_backend_tensor_copy(src: ConstTensor, dst: Tensor) {
    require!(dst.copy_from(src).is_ok(), "no memory to copy {src}, and no way to return the failure");
}

/// Copies data after the work queued on both backends, and before later work on `backend_dst`.
#[export]
pub fn ggml_backend_tensor_copy_async(backend_src: Backend, backend_dst: Backend, src: ConstTensor, dst: Tensor) {
    let copied = backend_dst.queue_copy(backend_src, src, dst);
    require!(copied.is_ok(), "no memory to copy {src}, and no way to return the failure");
}
