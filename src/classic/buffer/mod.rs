//! Buffers, and placing tensors in them.

pub mod host;
mod kind;
mod transfer;

pub use kind::BufferType;

use super::abi::*;
use crate::foreign::{Outcome, adopt, call, field, try_call};
use crate::graph::Tensor;
use crate::report::{boxed_or_null, fatal, require};

handle! {
    /// A block of memory on some device.
    Buffer(ggml_backend_buffer)
}

impl Buffer {
    /// # Safety
    /// The functions of `iface` work on `context`, which holds `size` bytes.
    pub unsafe fn new(
        kind: Option<BufferType>,
        iface: ggml_backend_buffer_i,
        context: *mut c_void,
        size: usize,
    ) -> Option<Buffer> {
        adopt(boxed_or_null(Ok(ggml_backend_buffer {
            iface,
            #[cfg(backend_owns_buffers)]
            backend: kind.into_c(),
            #[cfg(not(backend_owns_buffers))]
            buft: kind.into_c(),
            context,
            size,
            #[cfg(named_buffers)]
            usage: GGML_BACKEND_BUFFER_USAGE_ANY,
        })))
    }

    /// # Safety
    /// Neither the buffer nor the data in it is used again.
    pub unsafe fn free(self) {
        try_call!(self, free_buffer());
        // SAFETY: `new` made the box.
        drop(unsafe { Box::from_raw(self.as_ptr()) });
    }

    /// `None` only for memory of the caller's, in the release whose buffers belong to backends.
    pub fn kind(self) -> Option<BufferType> {
        #[cfg(backend_owns_buffers)]
        return adopt(field!(self, backend));
        #[cfg(not(backend_owns_buffers))]
        adopt(field!(self, buft))
    }

    pub fn size(self) -> usize {
        field!(self, size)
    }

    pub fn context(self) -> *mut c_void {
        field!(self, context)
    }

    pub fn base(self) -> *mut u8 {
        call!(self, get_base()).cast()
    }

    pub fn is_host(self) -> bool {
        self.kind().is_none_or(BufferType::is_host)
    }

    pub fn alignment(self) -> usize {
        self.kind().map_or(host::ALIGNMENT, BufferType::alignment)
    }

    /// The bytes that `tensor` takes here, with any padding.
    pub fn size_of(self, tensor: Tensor) -> usize {
        #[cfg(backend_owns_buffers)]
        let size = try_call!(self, get_alloc_size(tensor.as_ptr()));
        #[cfg(not(backend_owns_buffers))]
        let size = self.kind().map(|kind| kind.size_of(tensor));
        size.unwrap_or_else(|| tensor.byte_len())
    }

    /// Whether nodes that read it should run where it is. Early releases take any operand's place for that.
    pub fn attracts_readers(self) -> bool {
        #[cfg(named_buffers)]
        return field!(self, usage) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
        #[cfg(not(named_buffers))]
        true
    }

    /// Lets the backend attach its own state to a tensor that now lies here.
    pub fn init_tensor(self, tensor: Tensor) {
        try_call!(self, init_tensor(tensor.as_ptr()));
    }

    /// Tells the backend that a tensor's memory is free again, where it can be told.
    pub fn forget_tensor(self, tensor: Tensor) {
        #[cfg(backend_owns_buffers)]
        try_call!(self, free_tensor(tensor.as_ptr()));
        #[cfg(not(backend_owns_buffers))]
        let _ = tensor;
    }

    /// The same for all tensors.
    pub fn reset(self) {
        #[cfg(named_buffers)]
        try_call!(self, reset());
    }

    /// Gives a tensor that has no data the memory at `address`.
    pub fn place(self, tensor: Tensor, address: *mut u8) {
        require!(tensor.data().is_null() && !tensor.is_view(), "cannot allocate {tensor}: it is a view, or has data");
        let end =
            address.addr().checked_sub(self.base().addr()).and_then(|start| start.checked_add(self.size_of(tensor)));
        require!(end.is_some_and(|end| end <= self.size()), "{tensor} at {address:p} does not lie in its buffer");
        tensor.point_at(Some(self), address);
        self.init_tensor(tensor);
    }
}

impl Tensor {
    pub fn buffer(self) -> Option<Buffer> {
        adopt(self.raw_buffer())
    }

    /// The buffer that holds the data. A view has one even before it is initialised.
    pub fn storage(self) -> Option<Buffer> {
        self.view_source().unwrap_or(self).buffer()
    }

    pub fn point_at(self, buffer: Option<Buffer>, address: *mut u8) {
        self.set_raw_buffer(buffer.into_c());
        self.set_data(address);
    }

    /// Points a view at its owner's data, without telling the buffer.
    pub fn follow_owner(self) {
        let owner = self.view_source().filter(|owner| !owner.data().is_null());
        let owner = owner.unwrap_or_else(|| fatal!("{self} is not a view of a tensor with data"));
        self.set_placement(owner.placement());
        self.point_at(owner.buffer(), owner.data().wrapping_add(self.view_offset()));
    }

    pub fn init_view(self) -> Outcome {
        self.follow_owner();
        self.buffer().inspect(|buffer| buffer.init_tensor(self));
        Ok(())
    }
}
