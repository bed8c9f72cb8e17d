//! The functions of `ggml-impl.h`: sets of tensors.

use crate::classic::capi::prelude::*;
use crate::classic::graph::{TensorSet, slots_for};
use crate::core::report::fatal;

/// Makes an empty set that holds `size` tensors. The caller frees its keys with `free`.
#[export]
pub fn ggml_hash_set_new(size: usize) -> ggml_hash_set {
    let size = slots_for(size);
    // SAFETY: any sizes may be asked for.
    let keys = unsafe { libc::calloc(size, size_of::<Tensor>()) };
    if keys.is_null() {
        fatal!("no memory for a set of {size} tensors");
    }
    ggml_hash_set { size, keys: keys.cast() }
}

/// Whether the set has the tensor.
#[export]
pub fn ggml_hash_contains(hash_set: ggml_hash_set, key: Tensor) -> bool {
    // SAFETY: the caller passes a live set.
    unsafe { TensorSet::from_raw(hash_set) }.contains(key)
}

/// The slot that holds the tensor or is free for it, or `GGML_HASHTABLE_FULL`.
#[export]
pub fn ggml_hash_find(hash_set: ggml_hash_set, key: Tensor) -> usize {
    // SAFETY: the caller passes a live set.
    unsafe { TensorSet::from_raw(hash_set) }.probe(key).unwrap_or(usize::MAX)
}

/// Adds a tensor, and gives its slot or `GGML_HASHTABLE_ALREADY_EXISTS`.
#[export]
pub fn ggml_hash_insert(hash_set: ggml_hash_set, key: Tensor) -> usize {
    // SAFETY: the caller passes a live set.
    let (slot, is_new) = unsafe { TensorSet::from_raw(hash_set) }.insert(key);
    if is_new { slot } else { usize::MAX - 1 }
}

/// The slot of a tensor, which is added if need be.
#[export]
pub fn ggml_hash_find_or_insert(hash_set: ggml_hash_set, key: Tensor) -> usize {
    // SAFETY: the caller passes a live set.
    unsafe { TensorSet::from_raw(hash_set) }.insert(key).0
}
