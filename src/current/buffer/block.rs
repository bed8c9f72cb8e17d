//! A buffer, and placing tensors in it.

use super::{BufferType, multi};
use crate::core::graph::{Tensor, TensorModel, fields};
use crate::core::report::{boxed_or_null, fatal, require};
use crate::current::abi::*;
use crate::current::vtable::{Verdict, call, linked, try_call};
use std::mem;
use std::ops::Deref;
use std::ptr::{self, NonNull};

handle! {
    /// A block of memory on some device.
    Buffer(ggml_backend_buffer)
}

impl Buffer {
    /// If there is no memory, `iface` frees the context.
    ///
    /// # Safety
    /// The functions of `iface` work on `context`, which holds `size` bytes.
    pub unsafe fn new(
        kind: Option<BufferType>,
        iface: ggml_backend_buffer_i,
        context: *mut c_void,
        size: usize,
    ) -> Option<Buffer> {
        let header =
            || ggml_backend_buffer { iface, buft: kind.into_c(), context, size, usage: GGML_BACKEND_BUFFER_USAGE_ANY };
        let buffer = NonNull::new(boxed_or_null(Ok(header()))).map(Buffer);
        if buffer.is_none() {
            let mut stand_in = header();
            let stand_in = Buffer(NonNull::from(&mut stand_in));
            try_call!(stand_in, free_buffer());
        }
        buffer
    }

    /// # Safety
    /// Neither the buffer nor the data in it is used again.
    pub unsafe fn free(self) {
        try_call!(self, free_buffer());
        // SAFETY: `new` made the box.
        drop(unsafe { Box::from_raw(self.as_ptr()) });
    }

    #[inline]
    pub fn kind(self) -> BufferType {
        linked!(self, buft).unwrap_or_else(|| fatal!("a buffer has no type"))
    }

    pub fn size(self) -> usize {
        field!(self, size)
    }

    pub fn context(self) -> *mut c_void {
        field!(self, context)
    }

    pub fn is_host(self) -> bool {
        self.kind().is_host()
    }

    /// The first address, which the host may be unable to read. NULL for an empty buffer or a group of buffers.
    pub fn base(self) -> *mut u8 {
        if self.size() == 0 {
            return ptr::null_mut();
        }
        try_call!(self, get_base()).map_or(ptr::null_mut(), |base| {
            require!(!base.is_null(), "a {} buffer has a NULL base", self.kind());
            base.cast()
        })
    }

    #[inline]
    pub fn usage(self) -> BufferUsage {
        field!(self, usage).checked().unwrap_or(BufferUsage::Any)
    }

    pub fn set_usage(self, usage: BufferUsage) {
        // SAFETY: a handle's object is live, and no reference to it is.
        unsafe { (*self.as_ptr()).usage = usage.into_c() };
        for part in multi::parts(&self).unwrap_or_default() {
            part.set_usage(usage);
        }
    }

    pub fn clear(self, value: u8) {
        if self.size() > 0 {
            call!(self, clear(value));
        }
    }

    /// Forgets the tensors that were placed here.
    pub fn reset(self) {
        try_call!(self, reset());
    }

    /// Lets the backend attach its own state to a tensor that now lies here.
    #[inline]
    pub fn init_tensor(self, tensor: Tensor) -> Outcome {
        try_call!(self, init_tensor(tensor)).map_or(Ok(()), Verdict::outcome)
    }

    /// Gives a tensor that has no data the memory at `offset`.
    pub fn place(self, tensor: Tensor, offset: usize) -> Outcome {
        require!(
            tensor.buffer().is_none() && tensor.data().is_null() && tensor.view_source().is_none(),
            "cannot allocate {tensor}: it is a view, or is allocated already"
        );
        require!(
            offset.checked_add(self.kind().size_of(tensor)).is_some_and(|end| end <= self.size()),
            "{tensor} does not fit at offset {offset} of a {} buffer of {} bytes",
            self.kind(),
            self.size()
        );
        // SAFETY: the tensor has been found to fit there.
        unsafe { self.attach(tensor, self.base().wrapping_add(offset)) }
    }

    /// # Safety
    /// The tensor fits in this buffer at `address`.
    #[inline]
    pub unsafe fn attach(self, tensor: Tensor, address: *mut u8) -> Outcome {
        tensor.set_buffer(Some(self));
        // SAFETY: the caller's promise.
        unsafe { tensor.set_data(address) };
        self.init_tensor(tensor)
    }
}

/// A buffer that is freed when dropped.
pub struct OwnedBuffer(Buffer);

impl OwnedBuffer {
    pub fn allocate(kind: BufferType, size: usize) -> Option<OwnedBuffer> {
        kind.allocate(size).map(OwnedBuffer)
    }

    /// # Safety
    /// Nothing else frees `buffer`.
    pub unsafe fn new(buffer: Buffer) -> OwnedBuffer {
        OwnedBuffer(buffer)
    }

    /// Frees the memory, and keeps the struct that tensors point to.
    pub fn into_header(self) -> Box<ggml_backend_buffer> {
        let buffer = self.release();
        try_call!(buffer, free_buffer());
        // SAFETY: `Buffer::new` made the box, and we were its only owner.
        unsafe { Box::from_raw(buffer.as_ptr()) }
    }

    /// Leaves it to the caller to free the buffer.
    pub fn release(self) -> Buffer {
        mem::ManuallyDrop::new(self).0
    }
}

impl Deref for OwnedBuffer {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.0
    }
}

impl Drop for OwnedBuffer {
    fn drop(&mut self) {
        // SAFETY: we are the buffer's only owner.
        unsafe { self.0.free() }
    }
}

impl Tensor {
    fields!(pub buffer: Option<Buffer>, get buffer set set_buffer;);

    /// The buffer that holds the data. A view has one even before it is initialised.
    #[inline]
    pub fn storage(self) -> Option<Buffer> {
        self.owner().buffer()
    }

    /// Whether this is a view that waits for `init_view`. One of data in a context never does.
    #[inline]
    pub fn is_pending_view(self) -> bool {
        self.buffer().is_none() && self.storage().is_some()
    }

    /// Takes the tensor out of its buffer.
    pub fn detach(self) {
        self.set_buffer(None);
        // SAFETY: a handle's object is live, and neither field is left pointing anywhere.
        unsafe { ((*self.as_ptr()).data, (*self.as_ptr()).extra) = Default::default() }
    }

    /// Points a view at its source's data.
    #[inline]
    pub fn init_view(self) -> Outcome {
        let (Some(source), Some(buffer), None) = (self.view_source(), self.storage(), self.buffer()) else {
            fatal!("{self} is not an uninitialised view of a tensor in a buffer")
        };
        require!(!source.data().is_null() || source.byte_len() == 0, "{self} views {source}, which has no data");
        // SAFETY: a view fits in its source.
        unsafe { buffer.attach(self, source.data().wrapping_add(self.view_offset())) }
    }
}
