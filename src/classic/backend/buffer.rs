//! Buffers, and placing tensors in them.

use super::{Backend, BufferType, host};
use crate::classic::abi::*;
use crate::classic::vtable::{call, linked, try_call};
use crate::core::graph::{Tensor, TensorModel, fields};
use crate::core::report::{boxed_or_null, fatal, require};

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
        let mut header = ggml_backend_buffer { iface, context, size, ..Default::default() };
        header.set_usage(GGML_BACKEND_BUFFER_USAGE_ANY);
        match kind {
            Some(BufferType::Backend(backend)) => header.set_backend(backend.as_ptr()),
            _ => header.set_buft(kind.into_c()),
        }
        // SAFETY: the box lives until `free`.
        unsafe { boxed_or_null(Ok(header)).adopt() }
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
        linked!(self, buft()).map(BufferType::Table).or(self.backend().map(BufferType::Backend))
    }

    /// `None` in the releases whose buffers have types.
    pub fn backend(self) -> Option<Backend> {
        linked!(self, backend())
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
        let size = try_call!(self, get_alloc_size(tensor)).or_else(|| Some(self.kind()?.size_of(tensor)));
        size.unwrap_or_else(|| tensor.byte_len())
    }

    /// Whether nodes that read it should run where it is. Early releases take any operand's place for that.
    pub fn attracts_readers(self) -> bool {
        !ggml_backend_buffer::HAS_USAGE || field!(self, usage()) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS
    }

    /// Lets the backend attach its own state to a tensor that now lies here.
    pub fn init_tensor(self, tensor: Tensor) {
        try_call!(self, init_tensor(tensor));
    }

    /// Tells the backend that a tensor's memory is free again, where it can be told.
    pub fn forget_tensor(self, tensor: Tensor) {
        try_call!(self, free_tensor(tensor));
    }

    /// The same for all tensors.
    pub fn reset(self) {
        try_call!(self, reset());
    }

    /// Gives a tensor that has no data the memory at `offset`.
    pub fn place(self, tensor: Tensor, offset: usize) {
        require!(tensor.data().is_null() && !tensor.is_view(), "cannot allocate {tensor}: it is a view, or has data");
        let (address, end) = (self.base().wrapping_add(offset), offset.checked_add(self.size_of(tensor)));
        require!(end.is_some_and(|end| end <= self.size()), "{tensor} at {address:p} does not lie in its buffer");
        // SAFETY: the tensor has been found to fit there.
        unsafe { tensor.point_at(Some(self), address) };
        self.init_tensor(tensor);
    }
}

impl Tensor {
    fields!(pub buffer: Option<Buffer>, get buffer set set_buffer;);

    /// The buffer that holds the data. A view has one even before it is initialised.
    pub fn storage(self) -> Option<Buffer> {
        self.owner().buffer()
    }

    /// # Safety
    /// As for [`Tensor::set_data`].
    pub unsafe fn point_at(self, buffer: Option<Buffer>, address: *mut u8) {
        self.set_buffer(buffer);
        // SAFETY: the caller's promise.
        unsafe { self.set_data(address) }
    }

    /// Points a view at its owner's data, without telling the buffer.
    pub fn follow_owner(self) {
        let owner = self.view_source().filter(|owner| !owner.data().is_null());
        let owner = owner.unwrap_or_else(|| fatal!("{self} is not a view of a tensor with data"));
        self.set_placement(owner.placement());
        // SAFETY: a view fits in its owner.
        unsafe { self.point_at(owner.buffer(), owner.data().wrapping_add(self.view_offset())) }
    }

    pub fn init_view(self) -> Outcome {
        self.follow_owner();
        self.buffer().inspect(|buffer| buffer.init_tensor(self));
        Ok(())
    }
}
