//! The memory that a graph allocator has of one buffer type.

use super::plan::Block;
use super::space::{Address, Space};
use crate::core::graph::Tensor;
use crate::core::report::log;
use crate::current::abi::{BufferUsage, Outcome, Status, ggml_backend_buffer};
use crate::current::buffer::{Buffer, BufferType, OwnedBuffer};
use rggml_fallible::TryVec;

pub struct Pool {
    pub kind: BufferType,
    /// What the newest plan needs.
    pub space: Space,
    /// One for each chunk of the space, with its base.
    buffers: Vec<(OwnedBuffer, *mut u8)>,
    /// The headers of outgrown buffers. Old graphs still point at them, and are recognised by that if they come again.
    #[allow(clippy::vec_box)]
    outgrown: Vec<Box<ggml_backend_buffer>>,
}

impl Pool {
    pub fn new(kind: BufferType) -> Pool {
        let space = Space::new(kind.alignment(), kind.max_size());
        Pool { kind, space, buffers: Vec::new(), outgrown: Vec::new() }
    }

    pub fn buffers(&self) -> impl Iterator<Item = Buffer> {
        self.buffers.iter().map(|(buffer, _)| **buffer)
    }

    pub fn has_outgrown(&self, buffer: Buffer) -> bool {
        self.outgrown.iter().any(|header| std::ptr::eq(&**header, buffer.as_ptr()))
    }

    fn reaches(&self, chunk: usize, end: usize) -> bool {
        self.buffers.get(chunk).is_some_and(|(buffer, _)| buffer.size() >= end)
    }

    pub fn holds(&self, Block { address, size, .. }: Block) -> bool {
        self.reaches(address.chunk, address.offset + size)
    }

    pub fn holds_space(&self) -> bool {
        self.space.chunk_sizes().enumerate().all(|(chunk, size)| self.reaches(chunk, size))
    }

    /// Replaces the buffers unless they hold the space already.
    pub fn grow(&mut self) -> Outcome {
        if self.holds_space() {
            return Ok(());
        }
        // Free first: there may not be room for both.
        while let Some((buffer, _)) = self.buffers.pop() {
            self.outgrown.try_push(buffer.into_header())?;
        }
        let mut buffers = Vec::new();
        for size in self.space.chunk_sizes() {
            let Some(buffer) = OwnedBuffer::allocate(self.kind, size) else {
                log!(Error, "cannot allocate {} bytes of {} memory for a graph", self.space.total_size(), self.kind);
                return Err(Status::AllocFailed);
            };
            buffer.set_usage(BufferUsage::Compute);
            let base = buffer.base();
            buffers.try_push((buffer, base))?;
        }
        self.buffers = buffers;
        Ok(())
    }

    /// # Safety
    /// The pool holds a block for the tensor at `address`.
    pub unsafe fn attach(&self, tensor: Tensor, address: Address) -> Outcome {
        let (buffer, base) = &self.buffers[address.chunk];
        // SAFETY: the caller's promise.
        unsafe { buffer.attach(tensor, base.wrapping_add(address.offset)) }
    }
}
