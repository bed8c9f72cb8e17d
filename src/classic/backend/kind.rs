//! A kind of memory.

use super::{Backend, Buffer, host};
use crate::classic::abi::*;
use crate::classic::vtable::{call, try_call};
use crate::core::graph::Tensor;

handle! {
    /// The functions of a kind of memory.
    TypeTable(ggml_backend_buffer_type)
}

/// A kind of memory, from which buffers are allocated.
#[derive(Clone, Copy, PartialEq)]
pub enum BufferType {
    Table(TypeTable),
    /// In the first release, each backend is its own.
    Backend(Backend),
}

impl BufferType {
    /// `None` if there is no memory.
    pub fn allocate(self, size: usize) -> Option<Buffer> {
        match self {
            Self::Table(table) => call!(table, alloc_buffer(size)),
            Self::Backend(backend) => call!(backend, alloc_buffer(size)),
        }
    }

    pub fn alignment(self) -> usize {
        match self {
            Self::Table(table) => call!(table, get_alignment()).max(1),
            Self::Backend(backend) => call!(backend, get_alignment()).max(1),
        }
    }

    /// Whether `backend` can compute on tensors here.
    pub fn suits(self, backend: Backend) -> bool {
        self.table().map_or(self == Self::Backend(backend), |table| call!(table, supports_backend(backend)))
    }

    /// Whether the host can read tensors here, in the usual layout.
    pub fn is_host(self) -> bool {
        match self {
            Self::Table(table) => try_call!(table, is_host()).unwrap_or(self == host::buffer_type()),
            Self::Backend(backend) => backend.is_cpu(),
        }
    }

    pub fn size_of(self, tensor: Tensor) -> usize {
        self.table().and_then(|table| try_call!(table, get_alloc_size(tensor))).unwrap_or_else(|| tensor.byte_len())
    }

    pub fn table(self) -> Option<TypeTable> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }
}

impl FromC<ggml_backend_buffer_type_t> for BufferType {
    unsafe fn from_c(value: ggml_backend_buffer_type_t) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { value.adopt() }.map(Self::Table)
    }
}

impl IntoC<ggml_backend_buffer_type_t> for BufferType {
    fn into_c(self) -> ggml_backend_buffer_type_t {
        self.table().into_c()
    }
}
