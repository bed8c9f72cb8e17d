//! Hands out and takes back the memory of one buffer.

use super::space::{Address, Space};
use crate::classic::abi::*;
use crate::classic::backend::{Buffer, BufferType, host};
use crate::core::graph::Tensor;
use crate::core::report::{fatal, require};
use rustc_hash::FxHashMap;
use std::cell::{RefCell, RefMut};

pub struct State {
    buffer: Buffer,
    owns_buffer: bool,
    /// It then hands out addresses that nobody may use, without end.
    is_measuring: bool,
    alignment: usize,
    space: Space,
    /// The tensors that hold memory, with their blocks.
    holders: FxHashMap<Tensor, (Address, usize)>,
    /// The most of the buffer that has been in use, over all resets.
    peak: usize,
}

impl Drop for State {
    fn drop(&mut self) {
        if self.owns_buffer {
            // SAFETY: it is ours, and C is done with the tensors in it.
            unsafe { self.buffer.free() }
        }
    }
}

impl State {
    fn new(buffer: Buffer, owns_buffer: bool, is_measuring: bool, alignment: usize) -> State {
        require!(alignment.is_power_of_two(), "an allocator's alignment must be a power of two, not {alignment}");
        let space = Space::new(alignment, usize::MAX);
        State { buffer, owns_buffer, is_measuring, alignment, space, holders: Default::default(), peak: 0 }
    }
}

object! {
    /// An allocator of tensors.
    TensorAllocator(ggml_tallocr) holds RefCell<State>
}

impl TensorAllocator {
    fn of(state: State) -> Option<TensorAllocator> {
        Self::boxed(state.into()).inspect(|allocator| allocator.reset())
    }

    pub fn borrowing(buffer: Buffer) -> Option<TensorAllocator> {
        Self::of(State::new(buffer, false, false, buffer.alignment()))
    }

    pub fn owning(kind: BufferType, size: usize) -> Option<TensorAllocator> {
        Self::of(State::new(kind.allocate(size)?, true, false, kind.alignment()))
    }

    /// # Safety
    /// `memory` holds `size` bytes, and outlives the allocator.
    pub unsafe fn over(memory: *mut c_void, size: usize, alignment: usize) -> Option<TensorAllocator> {
        // SAFETY: the caller's promise.
        Self::of(State::new(unsafe { host::from_ptr(None, memory, size) }?, true, false, alignment))
    }

    pub fn measuring(alignment: usize) -> Option<TensorAllocator> {
        // SAFETY: the buffer has no bytes. Its address only has to be aligned, and not NULL.
        let buffer = unsafe { host::from_ptr(None, std::ptr::without_provenance_mut(alignment.max(4096)), 0) }?;
        Self::of(State::new(buffer, true, true, alignment))
    }

    pub fn measuring_for(kind: BufferType) -> Option<TensorAllocator> {
        Self::of(State::new(kind.allocate(1)?, true, true, kind.alignment()))
    }

    /// Turns one that has measured into one with the memory that it found need for.
    pub fn settle(self, kind: BufferType) -> Outcome {
        let buffer = kind.allocate(self.peak().max(1)).ok_or(Status::AllocFailed)?;
        *self.state() = State::new(buffer, true, false, kind.alignment());
        Ok(())
    }

    fn state(&self) -> RefMut<'_, State> {
        self.borrow_mut()
    }

    pub fn buffer(self) -> Buffer {
        self.state().buffer
    }

    pub fn is_measuring(self) -> bool {
        self.state().is_measuring
    }

    pub fn peak(self) -> usize {
        self.state().peak
    }

    pub fn reset(self) {
        self.state().space.clear();
        self.state().holders.clear();
        self.tell(Buffer::reset);
    }

    /// A buffer that only stands for its kind hears nothing.
    pub fn tell(self, news: impl FnOnce(Buffer)) {
        if !self.is_measuring() {
            news(self.buffer());
        }
    }

    pub fn allocate(self, tensor: Tensor) {
        require!(tensor.data().is_null() && !tensor.is_view(), "cannot allocate {tensor}: it is a view, or has data");
        let buffer = self.buffer();
        let (base, size, mut state) = (buffer.base(), buffer.size_of(tensor), self.state());
        let capacity = if state.is_measuring { usize::MAX } else { buffer.size() };
        let skipped = base.addr().wrapping_neg() % state.alignment;
        let block = state.space.take(size).ok().flatten();
        let Some(block) = block.filter(|block| block.chunk == 0 && skipped + block.offset + size <= capacity) else {
            fatal!("an allocator's buffer of {capacity} bytes has no room for the {size} of {tensor}")
        };
        state.peak = state.peak.max(skipped + state.space.total_size());
        state.holders.insert(tensor, (block, size));
        drop(state);
        // SAFETY: the block has been found to fit, and nobody may use the addresses of an allocator that measures.
        unsafe { tensor.point_at(Some(buffer), base.wrapping_add(skipped + block.offset)) };
        self.tell(|buffer| buffer.init_tensor(tensor));
    }

    pub fn holds(self, tensor: Tensor) -> bool {
        self.state().holders.contains_key(&tensor)
    }

    /// Gives `heir` the memory of `holder`.
    pub fn bequeath(self, holder: Tensor, heir: Tensor) {
        let block = self.state().holders.remove(&holder);
        self.state().holders.extend(block.map(|block| (heir, block)));
        // SAFETY: the two have one layout.
        unsafe { heir.point_at(holder.buffer(), holder.data()) };
        self.tell(|buffer| buffer.init_tensor(heir));
    }

    /// Memory from elsewhere is left alone.
    pub fn release(self, tensor: Tensor) {
        let Some((block, size)) = self.state().holders.remove(&tensor) else { return };
        // With no memory to note the gap in, the block only stays taken.
        let _ = self.state().space.release(block, size, 0);
        self.tell(|buffer| buffer.forget_tensor(tensor));
    }
}

/// Puts the tensors that have no data in one new buffer. `None` if there are none, or there is no memory.
pub fn allocate_all(tensors: impl Iterator<Item = Tensor> + Clone, kind: BufferType) -> Option<Buffer> {
    let owners = tensors.clone().filter(|tensor| tensor.data().is_null() && !tensor.is_view());
    let sizes = owners.clone().map(|tensor| kind.size_of(tensor).next_multiple_of(kind.alignment()));
    let buffer = kind.allocate(sizes.reduce(usize::saturating_add)?)?;
    let mut next = buffer.base().addr().wrapping_neg() % kind.alignment();
    for tensor in owners {
        buffer.place(tensor, next);
        next = next.wrapping_add(kind.size_of(tensor).next_multiple_of(kind.alignment()));
    }
    let is_pending = |view: &Tensor| view.is_view() && view.buffer().is_none() && view.storage().is_some();
    tensors.filter(is_pending).try_for_each(Tensor::init_view).ok()?;
    Some(buffer)
}
