//! Moves tensors' data to, from and between buffers.

use super::Buffer;
use crate::classic::abi::Outcome;
use crate::classic::vtable::{call, try_call, vouch};
use crate::core::graph::{Tensor, TensorData};
use crate::core::report::require;

impl Tensor {
    pub fn require_bytes(self, offset: usize, size: usize) {
        let len = self.byte_len();
        require!(!self.data().is_null(), "{self} has no data");
        require!(offset.checked_add(size).is_some_and(|end| end <= len), "{self} has no {size} bytes at {offset}");
    }

    /// The buffer to ask for data that the host cannot reach itself.
    fn device_buffer(self) -> Option<Buffer> {
        self.storage().filter(|buffer| buffer.kind().is_some())
    }

    /// # Safety
    /// `data` holds `size` bytes.
    pub unsafe fn upload(self, data: *const u8, offset: usize, size: usize) {
        self.require_bytes(offset, size);
        let Some(buffer) = self.device_buffer() else {
            // SAFETY: the caller's promise, and the range has been checked.
            return unsafe { self.data().add(offset).copy_from(data, size) };
        };
        // SAFETY: as above.
        let data = unsafe { vouch(data.cast()) };
        let Some(backend) = buffer.backend() else { return call!(buffer, set_tensor(self, data, offset, size)) };
        call!(backend, set_tensor_async(self, data, offset, size));
        backend.synchronize();
    }

    /// # Safety
    /// `data` has room for `size` bytes.
    pub unsafe fn download(self, data: *mut u8, offset: usize, size: usize) {
        self.require_bytes(offset, size);
        // SAFETY: the caller's promise, and the range has been checked.
        let Some(buffer) = self.device_buffer() else { return unsafe { self.data().add(offset).copy_to(data, size) } };
        // SAFETY: as above.
        let data = unsafe { vouch(data.cast()) };
        let Some(backend) = buffer.backend() else { return call!(buffer, get_tensor(self, data, offset, size)) };
        call!(backend, get_tensor_async(self, data, offset, size));
        backend.synchronize();
    }

    /// Asks a buffer to fetch `source` itself. False if none can.
    pub fn copy_directly_from(self, source: Tensor) -> bool {
        let (Some(to), Some(from)) = (self.storage(), source.storage()) else { return false };
        // Each release has one of these ways.
        let by_buffers =
            || try_call!(to, cpy_tensor_from(source, self)).or_else(|| try_call!(from, cpy_tensor_to(source, self)));
        let by_backends = || {
            let (to, from) = (to.backend()?, from.backend()?);
            try_call!(to, cpy_tensor_from(source, self)).or_else(|| try_call!(from, cpy_tensor_to(source, self)))
        };
        try_call!(to, cpy_tensor(source, self)).unwrap_or_else(|| by_buffers().or_else(by_backends).is_some())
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

impl TensorData for Tensor {
    fn is_on_host(self) -> bool {
        self.storage().is_none_or(Buffer::is_host)
    }

    fn read_from_device(self, data: &mut [u8]) {
        // SAFETY: the slice has that room.
        unsafe { self.download(data.as_mut_ptr(), 0, data.len()) }
    }

    fn clear_in_buffer(self) -> bool {
        let (zeros, size) = ([0; 4096], self.storage().map_or(0, |_| self.byte_len()));
        for start in (0..size).step_by(zeros.len()) {
            // SAFETY: there are so many zeros.
            unsafe { self.upload(zeros.as_ptr(), start, zeros.len().min(size - start)) }
        }
        self.storage().is_some()
    }
}
