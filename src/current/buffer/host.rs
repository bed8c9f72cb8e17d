//! Buffers in ordinary memory.
//!
//! Other backends take such a buffer and replace parts of its table, so its context is just the address of its data.

use super::host_memory::{self, base, clear, free, read, write};
use super::{Buffer, BufferType};
use crate::core::graph::{ConstTensor, Tensor};
use crate::core::report::require;
use crate::current::abi::*;
use rggml_macros::callback;
use std::cell::UnsafeCell;
use std::ptr;

/// What tensors are aligned to. More would make buffers larger than ggml's.
const TENSOR_ALIGNMENT: usize = 32;

struct StaticType(UnsafeCell<ggml_backend_buffer_type>);

// SAFETY: we never write to it.
unsafe impl Sync for StaticType {}

impl StaticType {
    const fn new(get_name: unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> *const c_char) -> StaticType {
        let iface = ggml_backend_buffer_type_i {
            get_name: Some(get_name),
            alloc_buffer: Some(allocate),
            get_alignment: Some(alignment),
            is_host: Some(is_host),
            ..ggml_backend_buffer_type_i::EMPTY
        };
        StaticType(UnsafeCell::new(ggml_backend_buffer_type {
            iface,
            device: ptr::null_mut(),
            context: ptr::null_mut(),
        }))
    }

    fn handle(&'static self) -> BufferType {
        // SAFETY: a static lives for ever.
        unsafe { argument(self.0.get(), "a static") }
    }
}

static ALLOCATED: StaticType = StaticType::new(allocated_name);
static MAPPED: StaticType = StaticType::new(mapped_name);

const BORROWED: ggml_backend_buffer_i = ggml_backend_buffer_i {
    get_base: Some(base),
    memset_tensor: Some(fill),
    set_tensor: Some(write),
    get_tensor: Some(read),
    cpy_tensor: Some(copy),
    clear: Some(clear),
    ..ggml_backend_buffer_i::EMPTY
};

pub fn buffer_type() -> BufferType {
    ALLOCATED.handle()
}

/// A buffer of the caller's memory.
///
/// # Safety
/// `memory` holds `size` bytes, and outlives the buffer.
pub unsafe fn from_ptr(memory: *mut c_void, size: usize) -> Option<Buffer> {
    require!(
        memory.addr().is_multiple_of(TENSOR_ALIGNMENT),
        "a buffer's memory must be aligned to {TENSOR_ALIGNMENT} bytes"
    );
    // SAFETY: the caller's promise.
    unsafe { Buffer::new(Some(MAPPED.handle()), BORROWED, memory, size) }
}

#[callback]
fn allocated_name(_kind: BufferType) -> Text<'static> {
    c"CPU"
}

#[callback]
fn mapped_name(_kind: BufferType) -> Text<'static> {
    c"CPU_Mapped"
}

#[callback]
fn alignment(_kind: ggml_backend_buffer_type_t) -> usize {
    TENSOR_ALIGNMENT
}

#[callback]
fn is_host(_kind: ggml_backend_buffer_type_t) -> bool {
    true
}

#[callback]
fn allocate(kind: BufferType, size: usize) -> Option<Buffer> {
    let memory = host_memory::allocate(size)?;
    #[cfg(target_os = "linux")]
    // SAFETY: the memory is ours.
    unsafe {
        ask_for_huge_pages(memory, size)
    };
    // SAFETY: the buffer owns the memory from here on.
    unsafe { Buffer::new(Some(kind), ggml_backend_buffer_i { free_buffer: Some(free), ..BORROWED }, memory, size) }
}

/// Faulting a compute buffer in by small pages takes a twentieth of a first prompt. Phones' memory is too dear for this.
///
/// # Safety
/// `memory` holds `size` bytes.
#[cfg(target_os = "linux")]
unsafe fn ask_for_huge_pages(memory: *mut c_void, size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = memory.addr().wrapping_neg() % HUGE_PAGE;
    let len = size.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: it is only advice, about part of the allocation.
        unsafe { libc::madvise(memory.byte_add(skipped), len, libc::MADV_HUGEPAGE) };
    }
}

#[callback]
fn fill(_buffer: Buffer, tensor: Tensor, value: u8, offset: usize, size: usize) {
    // SAFETY: the caller has checked the range.
    unsafe { tensor.data().add(offset).write_bytes(value, size) }
}

#[callback]
fn copy(_buffer: Buffer, source: ConstTensor, target: Tensor) -> bool {
    let readable = source.storage().is_some_and(Buffer::is_host);
    if readable {
        // SAFETY: the caller has checked that the layouts are the same.
        unsafe { target.data().copy_from(source.data(), source.byte_len()) }
    }
    readable
}
