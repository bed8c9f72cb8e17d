//! The hash set of tensors. Backends probe it with inline C, so its hash, sizes and layout are fixed.

use crate::core::graph::Tensor;
use crate::core::report::fatal;
use crate::current::abi::ggml_hash_set;

/// A handle to the arrays of a set. Each member has a slot, which indexes tables that are kept beside the set.
#[derive(Clone, Copy)]
pub struct TensorSet(ggml_hash_set);

impl TensorSet {
    /// The length of `used` for so many slots.
    pub fn flag_words(capacity: usize) -> usize {
        capacity.div_ceil(u32::BITS as usize)
    }

    /// # Safety
    /// The arrays have room for `raw.size` slots and outlive the handle, and the slots in use hold live tensors.
    #[inline]
    pub unsafe fn from_raw(raw: ggml_hash_set) -> TensorSet {
        TensorSet(raw)
    }

    #[inline]
    pub fn capacity(self) -> usize {
        self.0.size
    }

    pub fn clear(self) {
        if self.capacity() > 0 {
            // SAFETY: `used` has that many words.
            unsafe { self.0.used.write_bytes(0, Self::flag_words(self.capacity())) }
        }
    }

    #[inline]
    fn member(self, slot: usize) -> Option<Tensor> {
        // SAFETY: callers in this module stay below the capacity. A slot in use holds a live tensor.
        unsafe {
            let is_used = *self.0.used.add(slot / 32) >> (slot % 32) & 1 != 0;
            if is_used { Tensor::from_ptr(*self.0.keys.add(slot)) } else { None }
        }
    }

    /// The slot that holds `tensor` or is free for it, and whether it holds it.
    #[inline]
    fn probe(self, tensor: Tensor) -> Option<(usize, bool)> {
        let home = (tensor.as_ptr().addr() >> 4).checked_rem(self.capacity())?;
        let mut slot = home;
        loop {
            match self.member(slot) {
                None => return Some((slot, false)),
                Some(member) if member == tensor => return Some((slot, true)),
                Some(_) => slot = if slot + 1 == self.capacity() { 0 } else { slot + 1 },
            }
            if slot == home {
                return None;
            }
        }
    }

    #[inline]
    pub fn slot(self, tensor: Tensor) -> Option<usize> {
        self.probe(tensor).and_then(|(slot, is_member)| is_member.then_some(slot))
    }

    /// The tensor's slot, and whether it is new to the set. The set must have room.
    #[inline]
    pub fn insert(self, tensor: Tensor) -> (usize, bool) {
        let Some((slot, is_member)) = self.probe(tensor) else {
            fatal!("no room for {tensor} in a graph's set of {} tensors: make the graph larger", self.capacity())
        };
        // SAFETY: the slot is below the capacity.
        unsafe {
            *self.0.used.add(slot / 32) |= 1 << (slot % 32);
            *self.0.keys.add(slot) = tensor.as_ptr();
        }
        (slot, !is_member)
    }

    /// Each slot in use, with its tensor.
    pub fn members(self) -> impl Iterator<Item = (usize, Tensor)> {
        (0..self.capacity()).filter_map(move |slot| Some((slot, self.member(slot)?)))
    }
}
