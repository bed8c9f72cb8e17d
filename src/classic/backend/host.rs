//! Buffers in ordinary memory.

use super::{Backend, Buffer, BufferType, host_memory};
use crate::classic::abi::*;
use rggml_macros::callback;
use std::{mem, ptr};

pub const ALIGNMENT: usize = 64;

pub fn buffer_type() -> BufferType {
    // It is mutable because C gets a pointer to it that is not const. We never write it.
    static mut KIND: ggml_backend_buffer_type = {
        // SAFETY: every field is a function pointer that may be NULL.
        let mut iface: ggml_backend_buffer_type_i = unsafe { mem::zeroed() };
        iface.set_get_name(Some(kind_name));
        iface.set_alloc_buffer(Some(allocate_of_kind));
        iface.set_get_alignment(Some(alignment));
        iface.set_supports_backend(Some(suits));
        iface.set_is_host(Some(is_host));
        ggml_backend_buffer_type { iface, context: ptr::null_mut() }
    };
    // SAFETY: a static lives for ever.
    unsafe { argument(&raw mut KIND, "a static") }
}

fn table() -> ggml_backend_buffer_i {
    let mut iface = ggml_backend_buffer_i { get_base: Some(host_memory::base), ..Default::default() };
    iface.set_get_name(Some(buffer_name));
    iface.set_set_tensor(Some(host_memory::write));
    iface.set_get_tensor(Some(host_memory::read));
    iface.set_clear(Some(host_memory::clear));
    iface
}

/// A buffer of the caller's memory. Where buffers belong to backends, `owner` is its backend.
///
/// # Safety
/// `memory` holds `size` bytes, and outlives the buffer.
pub unsafe fn from_ptr(owner: Option<Backend>, memory: *mut c_void, size: usize) -> Option<Buffer> {
    // SAFETY: the caller's promise.
    unsafe { Buffer::new(Some(owner.map_or(buffer_type(), BufferType::Backend)), table(), memory, size) }
}

pub fn allocate(kind: BufferType, size: usize) -> Option<Buffer> {
    // ggml adds this to align its memory, and callers' sums have come to rely on it.
    let size = size.saturating_add(ALIGNMENT);
    let memory = host_memory::allocate(size)?;
    let iface = ggml_backend_buffer_i { free_buffer: Some(host_memory::free), ..table() };
    // SAFETY: the table's functions take the context for such memory.
    let buffer = unsafe { Buffer::new(Some(kind), iface, memory, size) };
    if buffer.is_none() {
        // SAFETY: nothing else has the memory.
        unsafe { crate::core::system::free_aligned(memory) }
    }
    buffer
}

#[callback]
fn allocate_of_kind(kind: BufferType, size: usize) -> Option<Buffer> {
    allocate(kind, size)
}

#[callback]
fn alignment(_kind: BufferType) -> usize {
    ALIGNMENT
}

#[callback]
fn suits(_kind: BufferType, backend: Backend) -> bool {
    backend.is_cpu()
}

#[callback]
fn kind_name(_kind: BufferType) -> Text<'static> {
    c"CPU"
}

#[callback]
fn is_host(_kind: BufferType) -> bool {
    true
}

#[callback]
fn buffer_name(_buffer: Buffer) -> Text<'static> {
    c"CPU"
}
