//! Buffers in ordinary memory. A buffer's context is just the address of its data.

use super::{Buffer, BufferType};
use crate::classic::abi::*;
use crate::classic::capi::prelude::{Backend, ConstTensor, Tensor};
use crate::report::log;
use rggml_macros::callback;
use std::ptr;

pub const ALIGNMENT: usize = 64;

#[cfg(not(backend_owns_buffers))]
pub fn buffer_type() -> BufferType {
    // It is mutable because C gets a pointer to it that is not const. We never write it.
    static mut KIND: ggml_backend_buffer_type = ggml_backend_buffer_type {
        iface: ggml_backend_buffer_type_i {
            #[cfg(named_buffers)]
            get_name: Some(kind_name),
            alloc_buffer: Some(allocate),
            get_alignment: Some(alignment),
            get_alloc_size: None,
            supports_backend: Some(suits),
            #[cfg(named_buffers)]
            is_host: Some(is_host),
        },
        context: ptr::null_mut(),
    };
    // SAFETY: a static lives for ever.
    unsafe { argument(&raw mut KIND, "a static") }
}

fn table() -> ggml_backend_buffer_i {
    ggml_backend_buffer_i {
        #[cfg(named_buffers)]
        get_name: Some(buffer_name),
        get_base: Some(base),
        #[cfg(not(backend_owns_buffers))]
        set_tensor: Some(write),
        #[cfg(not(backend_owns_buffers))]
        get_tensor: Some(read),
        #[cfg(named_buffers)]
        clear: Some(clear),
        ..Default::default()
    }
}

/// A buffer of the caller's memory. Where buffers belong to backends, `owner` is its backend.
///
/// # Safety
/// `memory` holds `size` bytes, and outlives the buffer.
pub unsafe fn from_ptr(owner: Option<BufferType>, memory: *mut c_void, size: usize) -> Option<Buffer> {
    #[cfg(not(backend_owns_buffers))]
    let owner = owner.or(Some(buffer_type()));
    // SAFETY: the caller's promise.
    unsafe { Buffer::new(owner, table(), memory, size) }
}

#[callback]
pub fn allocate(
    #[cfg(backend_owns_buffers)] kind: Backend,
    #[cfg(not(backend_owns_buffers))] kind: BufferType,
    size: usize,
) -> Option<Buffer> {
    // ggml adds this to align its memory, and callers' sums have come to rely on it.
    let size = size.saturating_add(ALIGNMENT);
    let mut memory = ptr::null_mut();
    // SAFETY: the alignment is a power of two, and a multiple of a pointer's size.
    if isize::try_from(size).is_err() || unsafe { libc::posix_memalign(&mut memory, 64, size) } != 0 {
        log!(Error, "no memory for a CPU buffer of {size} bytes");
        return None;
    }
    // SAFETY: the table's functions take the context for such memory.
    let buffer =
        unsafe { Buffer::new(Some(kind), ggml_backend_buffer_i { free_buffer: Some(free), ..table() }, memory, size) };
    if buffer.is_none() {
        // SAFETY: nothing else has the memory.
        unsafe { libc::free(memory) }
    }
    buffer
}

#[callback]
pub fn alignment(
    #[cfg(backend_owns_buffers)] _kind: Backend,
    #[cfg(not(backend_owns_buffers))] _kind: BufferType,
) -> usize {
    ALIGNMENT
}

#[cfg(not(backend_owns_buffers))]
#[callback]
fn suits(_kind: BufferType, backend: Backend) -> bool {
    backend.is_cpu()
}

#[cfg(named_buffers)]
#[callback]
fn kind_name(_kind: BufferType) -> Text<'static> {
    c"CPU"
}

#[cfg(named_buffers)]
#[callback]
fn is_host(_kind: BufferType) -> bool {
    true
}

#[callback]
fn buffer_name(_buffer: Buffer) -> Text<'static> {
    c"CPU"
}

#[callback]
fn free(buffer: Buffer) {
    // SAFETY: `allocate` made the context.
    unsafe { libc::free(buffer.context()) }
}

#[callback]
fn base(buffer: Buffer) -> *mut c_void {
    buffer.context()
}

#[callback]
fn clear(buffer: Buffer, value: u8) {
    // SAFETY: the context holds so many bytes.
    unsafe { buffer.context().write_bytes(value, buffer.size()) }
}

#[callback]
pub fn write(
    #[cfg(backend_owns_buffers)] _owner: Backend,
    #[cfg(not(backend_owns_buffers))] _owner: Buffer,
    tensor: Tensor,
    data: *const c_void,
    offset: usize,
    size: usize,
) {
    // SAFETY: the caller has checked the range, and passes so many bytes.
    unsafe { tensor.data().add(offset).copy_from(data.cast(), size) }
}

#[callback]
pub fn read(
    #[cfg(backend_owns_buffers)] _owner: Backend,
    #[cfg(not(backend_owns_buffers))] _owner: Buffer,
    tensor: ConstTensor,
    data: *mut c_void,
    offset: usize,
    size: usize,
) {
    // SAFETY: the caller has checked the range, and has room for so many bytes.
    unsafe { tensor.data().add(offset).copy_to(data.cast(), size) }
}
