//! A kind of memory.

use super::Buffer;
use crate::core::graph::Tensor;
use crate::current::abi::*;
use crate::current::vtable::{call, try_call};
use std::ffi::CStr;
use std::{fmt, ptr};

handle! {
    /// A kind of memory, from which buffers are allocated.
    BufferType(ggml_backend_buffer_type)
}

impl BufferType {
    pub fn name(self) -> &'static CStr {
        call!(self, get_name())
    }

    /// `None` if there is no memory.
    pub fn allocate(self, size: usize) -> Option<Buffer> {
        match size {
            // SAFETY: an empty table asks nothing of its context.
            0 => unsafe { Buffer::new(Some(self), Default::default(), ptr::null_mut(), 0) },
            _ => call!(self, alloc_buffer(size)),
        }
    }

    pub fn alignment(self) -> usize {
        call!(self, get_alignment()).max(1)
    }

    /// The size of the largest buffer.
    pub fn max_size(self) -> usize {
        try_call!(self, get_max_size()).unwrap_or(usize::MAX)
    }

    /// The bytes that `tensor` takes here, with any padding.
    #[inline]
    pub fn size_of(self, tensor: Tensor) -> usize {
        try_call!(self, get_alloc_size(tensor)).unwrap_or_else(|| tensor.byte_len())
    }

    /// Whether the host can read tensors here, in the usual layout.
    pub fn is_host(self) -> bool {
        try_call!(self, is_host()).unwrap_or(false)
    }

    pub fn context(self) -> *mut c_void {
        field!(self, context)
    }
}

impl fmt::Display for BufferType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name().to_string_lossy())
    }
}
