//! Moves tensors' data to, from and between buffers.

use super::{Buffer, try_call_2d};
use crate::core::graph::{Tensor, TensorData};
use crate::core::report::{fatal, log, require};
use crate::current::abi::{Outcome, Status};
use crate::current::vtable::{call, try_call, vouch};
use rggml_fallible::try_vec;
use std::iter;

/// Evenly spaced runs of a tensor's bytes, and their spacing in the caller's memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub offset: usize,
    /// The length of each run.
    pub size: usize,
    pub count: usize,
    pub tensor_stride: usize,
    pub data_stride: usize,
}

impl Region {
    pub fn run(offset: usize, size: usize) -> Region {
        Region { offset, size, count: 1, tensor_stride: 0, data_stride: 0 }
    }

    /// Each run's offset in the tensor, and what `at` makes of its offset in the caller's memory.
    pub fn runs<T>(self, at: impl Fn(usize) -> T) -> impl Iterator<Item = (usize, T)> {
        (0..self.count).map(move |i| (self.offset + i * self.tensor_stride, at(i * self.data_stride)))
    }

    /// The buffer to ask, or `None` if there is nothing to move. The region must lie in the tensor.
    pub fn check(self, tensor: Tensor) -> Option<Buffer> {
        if self.size == 0 || self.count == 0 {
            return None;
        }
        let end = (self.count - 1)
            .checked_mul(self.tensor_stride)
            .and_then(|last| last.checked_add(self.offset)?.checked_add(self.size));
        let len = tensor.byte_len();
        require!(end.is_some_and(|end| end <= len), "{self:?} is out of bounds for {tensor}, which has {len} bytes");
        let buffer = tensor.storage().filter(|_| !tensor.data().is_null());
        Some(buffer.unwrap_or_else(|| fatal!("{tensor} is not allocated in a buffer")))
    }
}

impl Tensor {
    /// # Safety
    /// `data` is readable wherever `region` says.
    pub unsafe fn upload(self, data: *const u8, region: Region) {
        let Some(buffer) = region.check(self) else { return };
        // SAFETY: the caller's promise, and the region has been checked.
        let (size, at) = (region.size, |skip| unsafe { vouch(data.add(skip).cast()) });
        if !try_call_2d!(buffer, set_tensor_2d(self, at(0), region)) {
            region.runs(at).for_each(|(offset, data)| call!(buffer, set_tensor(self, data, offset, size)));
        }
    }

    /// # Safety
    /// `data` is writable wherever `region` says.
    pub unsafe fn download(self, data: *mut u8, region: Region) {
        let Some(buffer) = region.check(self) else { return };
        // SAFETY: the caller's promise, and the region has been checked.
        let (size, at) = (region.size, |skip| unsafe { vouch(data.add(skip).cast()) });
        if !try_call_2d!(buffer, get_tensor_2d(self, at(0), region)) {
            region.runs(at).for_each(|(offset, data)| call!(buffer, get_tensor(self, data, offset, size)));
        }
    }

    /// Writes through the tensor's buffer.
    pub fn write_bytes(self, offset: usize, data: &[u8]) {
        // SAFETY: the region is as long as the slice.
        unsafe { self.upload(data.as_ptr(), Region::run(offset, data.len())) }
    }

    /// Reads through the tensor's buffer.
    pub fn read_bytes(self, offset: usize, data: &mut [u8]) {
        // SAFETY: the region is as long as the slice.
        unsafe { self.download(data.as_mut_ptr(), Region::run(offset, data.len())) }
    }

    /// Sets bytes through the tensor's buffer.
    pub fn fill_bytes(self, value: u8, offset: usize, size: usize) {
        let Some(buffer) = Region::run(offset, size).check(self) else { return };
        if try_call!(buffer, memset_tensor(self, value, offset, size)).is_none() {
            // Each write has a cost of its own on a device, so the stack serves only if the heap cannot.
            let (large, small) = (try_vec(iter::repeat_n(value, size.min(1 << 20))), [value; 256]);
            let piece = large.as_deref().unwrap_or(&small);
            for done in (0..size).step_by(piece.len()) {
                self.write_bytes(offset + done, &piece[..piece.len().min(size - done)]);
            }
        }
    }

    pub fn require_layout_of(self, source: Tensor) {
        require!(self.same_layout(source), "cannot copy {source} to {self}: their layouts differ");
    }

    /// Asks this tensor's buffer to fetch `source` itself. False if it cannot.
    pub fn copy_directly_from(self, source: Tensor) -> bool {
        let buffer = self.storage().unwrap_or_else(|| fatal!("{self} is not allocated in a buffer"));
        try_call!(buffer, cpy_tensor(source, self)).unwrap_or(false)
    }

    /// Copies the data of a tensor of the same layout, wherever the two lie. Fails only for lack of memory.
    pub fn copy_from(self, source: Tensor) -> Outcome {
        self.require_layout_of(source);
        let whole = Region::run(0, source.byte_len());
        if self == source || whole.size == 0 {
            return Ok(());
        }
        // Data that has no buffer lies in a context.
        let on_host = |tensor: Tensor| !tensor.data().is_null() && tensor.is_on_host();
        if on_host(source) && self.storage().is_some() {
            // SAFETY: the host can read the source, which has that many bytes.
            unsafe { self.upload(source.data(), whole) };
        } else if on_host(self) {
            // SAFETY: the host can write the target, which has that many bytes.
            unsafe { source.download(self.data(), whole) };
        } else if !self.copy_directly_from(source) {
            // Whole, since a backend that rearranges data may take it no other way.
            let mut staging = Vec::<u8>::new();
            if staging.try_reserve_exact(whole.size).is_err() {
                log!(Error, "no memory to copy {source} between devices");
                return Err(Status::AllocFailed);
            }
            // SAFETY: the staging area has that capacity, and is filled before it is read.
            unsafe {
                source.download(staging.as_mut_ptr(), whole);
                self.upload(staging.as_ptr(), whole);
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
        self.read_bytes(0, data);
    }

    fn clear_in_buffer(self) -> bool {
        self.storage().inspect(|_| self.fill_bytes(0, 0, self.byte_len())).is_some()
    }
}
