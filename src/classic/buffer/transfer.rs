//! Moves tensors' data to, from and between buffers.

use super::Buffer;
use crate::abi::Status;
use crate::foreign::{Outcome, call, try_call};
use crate::graph::Tensor;
use crate::report::{fatal, require};

impl Tensor {
    pub fn require_bytes(self, offset: usize, size: usize) {
        let len = self.byte_len();
        require!(!self.data().is_null(), "{self} has no data");
        require!(offset.checked_add(size).is_some_and(|end| end <= len), "{self} has no {size} bytes at {offset}");
    }

    /// Whether the data lies in a context, or in memory that is as plain.
    fn is_on_host(self) -> bool {
        self.storage().is_none_or(Buffer::is_host)
    }

    /// The buffer to ask for data that the host cannot reach itself.
    fn device_buffer(self) -> Option<Buffer> {
        self.storage().filter(|buffer| buffer.kind().is_some())
    }

    /// # Safety
    /// `data` holds `size` bytes.
    pub unsafe fn upload(self, data: *const u8, offset: usize, size: usize) {
        self.require_bytes(offset, size);
        match self.device_buffer() {
            // SAFETY: the caller's promise, and the range has been checked.
            None => unsafe { self.data().add(offset).copy_from(data, size) },
            #[cfg(not(backend_owns_buffers))]
            Some(buffer) => call!(buffer, set_tensor(self.as_ptr(), data.cast(), offset, size)),
            #[cfg(backend_owns_buffers)]
            Some(buffer) => buffer.kind().into_iter().for_each(|backend| {
                call!(backend, set_tensor_async(self.as_ptr(), data.cast(), offset, size));
                backend.synchronize();
            }),
        }
    }

    /// # Safety
    /// `data` has room for `size` bytes.
    pub unsafe fn download(self, data: *mut u8, offset: usize, size: usize) {
        self.require_bytes(offset, size);
        match self.device_buffer() {
            // SAFETY: the caller's promise, and the range has been checked.
            None => unsafe { self.data().add(offset).copy_to(data, size) },
            #[cfg(not(backend_owns_buffers))]
            Some(buffer) => call!(buffer, get_tensor(self.as_ptr(), data.cast(), offset, size)),
            #[cfg(backend_owns_buffers)]
            Some(buffer) => buffer.kind().into_iter().for_each(|backend| {
                call!(backend, get_tensor_async(self.as_ptr(), data.cast(), offset, size));
                backend.synchronize();
            }),
        }
    }

    pub fn read_bytes(self, offset: usize, data: &mut [u8]) {
        // SAFETY: the slice has that room.
        unsafe { self.download(data.as_mut_ptr(), offset, data.len()) }
    }

    pub fn fill_bytes(self, value: u8, offset: usize, size: usize) {
        let piece = [value; 4096];
        for start in (0..size).step_by(piece.len()) {
            // SAFETY: the piece holds so many bytes.
            unsafe { self.upload(piece.as_ptr(), offset + start, piece.len().min(size - start)) }
        }
    }

    /// Asks a buffer to fetch `source` itself. False if none can.
    pub fn copy_directly_from(self, source: Tensor) -> bool {
        let (Some(to), Some(_from)) = (self.storage(), source.storage()) else { return false };
        let (source, target) = (source.as_ptr(), self.as_ptr());
        #[cfg(named_buffers)]
        return try_call!(to, cpy_tensor(source, target)).unwrap_or(false);
        #[cfg(backend_owns_buffers)]
        let (Some(to), Some(_from)) = (to.kind(), _from.kind()) else { return false };
        #[cfg(not(named_buffers))]
        try_call!(to, cpy_tensor_from(source, target))
            .or_else(|| try_call!(_from, cpy_tensor_to(source, target)))
            .is_some()
    }

    /// Copies the data of a tensor of the same layout, wherever the two lie. Fails only for lack of memory.
    pub fn copy_from(self, source: Tensor) -> Outcome {
        require!(self.same_layout(source), "cannot copy {source} to {self}: their layouts differ");
        let len = source.byte_len();
        if self == source || len == 0 {
            return Ok(());
        }
        [self, source].into_iter().for_each(|tensor| tensor.require_bytes(0, len));
        // SAFETY: each tensor's data, and the staging, has that length.
        unsafe {
            if source.is_on_host() {
                self.upload(source.data(), 0, len);
            } else if self.is_on_host() {
                source.download(self.data(), 0, len);
            } else if !self.copy_directly_from(source) {
                let mut staging = Vec::<u8>::new();
                staging.try_reserve_exact(len).map_err(rggml_fallible::NoMemory::from)?;
                source.download(staging.as_mut_ptr(), 0, len);
                self.upload(staging.as_ptr(), 0, len);
            }
        }
        Ok(())
    }
}
