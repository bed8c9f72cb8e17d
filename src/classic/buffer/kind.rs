//! A kind of memory. In the first release, each backend is its own.

use super::Buffer;
use crate::backend::Backend;
use crate::classic::abi::*;
use crate::foreign::{adopt, call, try_call};
use crate::graph::Tensor;

#[cfg(backend_owns_buffers)]
pub type BufferType = Backend;

#[cfg(not(backend_owns_buffers))]
handle! {
    /// A kind of memory, from which buffers are allocated.
    BufferType(ggml_backend_buffer_type)
}

impl BufferType {
    /// `None` if there is no memory.
    pub fn allocate(self, size: usize) -> Option<Buffer> {
        adopt(call!(self, alloc_buffer(size)))
    }

    pub fn alignment(self) -> usize {
        call!(self, get_alignment()).max(1)
    }
}

#[cfg(backend_owns_buffers)]
impl BufferType {
    pub fn suits(self, backend: Backend) -> bool {
        self == backend
    }

    pub fn is_host(self) -> bool {
        self.is_cpu()
    }
}

#[cfg(not(backend_owns_buffers))]
impl BufferType {
    /// Whether `backend` can compute on tensors here.
    pub fn suits(self, backend: Backend) -> bool {
        call!(self, supports_backend(backend.as_ptr()))
    }

    /// Whether the host can read tensors here, in the usual layout.
    pub fn is_host(self) -> bool {
        #[cfg(named_buffers)]
        return try_call!(self, is_host()).unwrap_or(false);
        #[cfg(not(named_buffers))]
        (self == super::host::buffer_type())
    }

    pub fn size_of(self, tensor: Tensor) -> usize {
        try_call!(self, get_alloc_size(tensor.as_ptr())).unwrap_or_else(|| tensor.byte_len())
    }
}
