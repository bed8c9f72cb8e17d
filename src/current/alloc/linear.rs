//! Places tensors one after another.

use super::needs_memory;
use crate::core::graph::Tensor;
use crate::core::report::{log, logged};
use crate::current::abi::*;
use crate::current::buffer::{Buffer, BufferType, OwnedBuffer, multi};
use rggml_fallible::{TryVec, try_vec};
use std::{iter, slice};

/// Saturates, since no buffer can be that large either.
fn padded_size(kind: BufferType, tensor: Tensor, alignment: usize) -> usize {
    kind.size_of(tensor).checked_next_multiple_of(alignment).unwrap_or(usize::MAX)
}

impl ggml_tallocr {
    pub fn new(buffer: Buffer) -> ggml_tallocr {
        let (base, alignment) = (buffer.base(), buffer.kind().alignment());
        let offset = (alignment - base.addr() % alignment) % alignment;
        ggml_tallocr { buffer: buffer.as_ptr(), base: base.cast(), alignment, offset }
    }

    /// `buffer` is the allocator's own.
    pub fn place(&mut self, buffer: Buffer, tensor: Tensor) -> Outcome {
        let size = padded_size(buffer.kind(), tensor, self.alignment);
        let left = buffer.size().saturating_sub(self.offset);
        if size > left {
            log!(Error, "{tensor} needs {size} bytes, and its {} buffer has {left} left", buffer.kind());
            return Err(Status::AllocFailed);
        }
        self.offset += size;
        buffer.place(tensor, self.offset - size)
    }
}

/// Consecutive tensors that share a buffer.
#[derive(Default)]
struct Batch {
    count: usize,
    size: usize,
}

/// Fills each buffer up to the type's limit. A tensor beyond the limit gets a buffer of its own.
fn batches(tensors: impl Iterator<Item = Tensor>, kind: BufferType) -> impl Iterator<Item = Batch> {
    let (alignment, max_size) = (kind.alignment(), kind.max_size());
    let size = move |tensor| if needs_memory(tensor) { padded_size(kind, tensor, alignment) } else { 0 };
    let mut sizes = tensors.map(size).peekable();
    iter::from_fn(move || {
        let mut batch = Batch::default();
        while let Some(size) =
            sizes.next_if(|&size| batch.size == 0 || size == 0 || batch.size.saturating_add(size) <= max_size)
        {
            batch = Batch { count: batch.count + 1, size: batch.size.saturating_add(size) };
        }
        (batch.size > 0).then_some(batch)
    })
}

/// The bytes that [`allocate_tensors`] would take.
pub fn total_size(tensors: impl Iterator<Item = Tensor>, kind: BufferType) -> usize {
    batches(tensors, kind).fold(0, |total, batch| batch.size.saturating_add(total))
}

/// On failure no tensor is left pointing into a freed buffer, so the caller can try another type.
pub fn allocate_tensors(all: impl Iterator<Item = Tensor> + Clone, kind: BufferType) -> Option<OwnedBuffer> {
    let mut tensors = all.clone();
    let batches = logged(try_vec(batches(tensors.clone(), kind)))?;
    let mut buffers = Vec::new();
    for &Batch { size, .. } in &batches {
        let Some(buffer) = OwnedBuffer::allocate(kind, size) else {
            log!(Error, "cannot allocate a {kind} buffer of {size} bytes");
            return None;
        };
        logged(buffers.try_push(buffer))?;
    }
    let whole = if buffers.len() > 1 { multi::group(buffers)? } else { buffers.pop()? };
    let buffers = multi::parts(&whole).filter(|_| batches.len() > 1).unwrap_or(slice::from_ref(&whole));
    for (batch, buffer) in batches.iter().zip(buffers) {
        let mut cursor = ggml_tallocr::new(**buffer);
        for tensor in tensors.by_ref().take(batch.count) {
            let placed = match tensor.is_view() {
                true if tensor.is_pending_view() => tensor.init_view(),
                false if needs_memory(tensor) => cursor.place(**buffer, tensor),
                _ => Ok(()),
            };
            if placed.is_err() {
                log!(Error, "cannot initialise {tensor} in a {kind} buffer");
                all.filter(|tensor| buffers.iter().any(|own| tensor.buffer() == Some(**own))).for_each(Tensor::detach);
                return None;
            }
        }
    }
    Some(whole)
}
