//! The functions of a buffer in ordinary memory, whose context is the address of its data.

use super::{Buffer, ggml_backend_buffer_t};
use crate::core::abi::c_void;
use crate::core::graph::{ConstTensor, Tensor, ggml_tensor};
use crate::core::report::log;
use crate::core::system;
use rggml_macros::callback;

/// Memory that is aligned to a cache line, and that [`free`] takes back. A failure is logged.
pub fn allocate(size: usize) -> Option<*mut c_void> {
    let memory = isize::try_from(size).ok().and_then(|_| system::allocate_aligned(size));
    if memory.is_none() {
        log!(Error, "no memory for a CPU buffer of {size} bytes");
    }
    memory
}

#[callback]
pub fn free(buffer: Buffer) {
    // SAFETY: the memory came from `allocate`.
    unsafe { system::free_aligned(buffer.context()) }
}

#[callback]
pub fn base(buffer: Buffer) -> *mut c_void {
    buffer.context()
}

#[callback]
pub fn clear(buffer: Buffer, value: u8) {
    // SAFETY: the buffer has that many bytes.
    unsafe { buffer.context().write_bytes(value, buffer.size()) }
}

#[callback]
pub fn write(_buffer: Buffer, tensor: Tensor, data: *const c_void, offset: usize, size: usize) {
    // SAFETY: the caller has checked the range.
    unsafe { tensor.data().add(offset).copy_from(data.cast(), size) }
}

#[callback]
pub fn read(_buffer: Buffer, tensor: ConstTensor, data: *mut c_void, offset: usize, size: usize) {
    // SAFETY: the caller has checked the range.
    unsafe { tensor.data().add(offset).copy_to(data.cast(), size) }
}
