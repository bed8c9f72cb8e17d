//! Moving tensors' data.

use crate::core::report::require;
use crate::current::buffer::{Region, Runs, copy_all};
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

/// Checks a list of `count` entries from C.
///
/// # Safety
/// As for [`array_argument`].
unsafe fn list<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { array_argument(start, count.try_into().unwrap_or(-1), "the list of a transfer") }
}

/// # Safety
/// As for [`array_argument`], and each entry is NULL or a live tensor.
unsafe fn tensor_list<'a>(start: *const *const ggml_tensor, count: usize) -> &'a [Tensor] {
    // SAFETY: the caller's promise.
    require!(unsafe { list(start, count) }.iter().all(|tensor| !tensor.is_null()), "a tensor of a transfer is NULL");
    // SAFETY: a handle is a pointer to a live object.
    unsafe { list(start.cast(), count) }
}

/// # Safety
/// As for [`tensor_list`], of all four lists.
unsafe fn runs<'a>(tensors: *const *const ggml_tensor, numbers: [*const usize; 3], count: usize) -> Runs<'a> {
    // SAFETY: the caller's promise.
    let (tensors, [offsets, sizes, data_offsets]) =
        unsafe { (tensor_list(tensors, count), numbers.map(|start| list(start, count))) };
    Runs { tensors, offsets, sizes, data_offsets }
}

/// For each `i`, writes `sizes[i]` bytes from `data + data_offsets[i]` at `offsets[i]` in `tensors[i]`.
#[export]
pub fn ggml_backend_tensor_set_n(
    tensors: *const *mut ggml_tensor,
    data: *const c_void,
    offsets: *const usize,
    sizes: *const usize,
    data_offsets: *const usize,
    n_tensors: usize,
) {
    // SAFETY: the caller gives lists of that length, and its memory covers the runs.
    unsafe { runs(tensors.cast(), [offsets, sizes, data_offsets], n_tensors).upload(data.cast()) }
}

/// For each `i`, reads `sizes[i]` bytes at `offsets[i]` in `tensors[i]` into `data + data_offsets[i]`.
#[export]
pub fn ggml_backend_tensor_get_n(
    tensors: *const *const ggml_tensor,
    data: *mut c_void,
    offsets: *const usize,
    sizes: *const usize,
    data_offsets: *const usize,
    n_tensors: usize,
) {
    // SAFETY: the caller gives lists of that length, and its memory covers the runs.
    unsafe { runs(tensors, [offsets, sizes, data_offsets], n_tensors).download(data.cast()) }
}

/// `ggml_backend_tensor_copy` for each pair, in as few calls of the backends as they allow.
#[export]
pub fn ggml_backend_tensor_copy_n(srcs: *const *const ggml_tensor, dsts: *const *mut ggml_tensor, n_tensors: usize) {
    // SAFETY: the caller gives lists of that length.
    let (sources, targets) = unsafe { (tensor_list(srcs, n_tensors), tensor_list(dsts.cast(), n_tensors)) };
    require!(copy_all(sources, targets).is_ok(), "no memory to copy tensors, and no way to return the failure");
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
