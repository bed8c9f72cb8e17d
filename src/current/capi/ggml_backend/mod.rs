//! The functions of `ggml-backend.h`.

mod buffer;
mod device;
mod meta;
mod mirror;
mod registry;
mod sched;
mod stream;
mod transfer;

use crate::core::report::require;
use crate::current::abi::{FromC, argument};

/// Checks a C array of objects.
///
/// # Safety
/// `array` holds `len` pointers, each NULL or to a live object.
pub unsafe fn handles<C, T: FromC<*mut C>>(
    array: *const *mut C,
    len: usize,
) -> impl ExactSizeIterator<Item = T> + Clone {
    require!(len == 0 || !array.is_null(), "an array of {len} objects is NULL");
    // SAFETY: the caller's promise.
    (0..len).map(move |i| unsafe { argument(*array.add(i), "an element of an array") })
}

/// # Safety
/// `array` is NULL, or has room for `sizes`.
pub unsafe fn write_sizes(array: *mut usize, sizes: impl Iterator<Item = usize>) {
    require!(!array.is_null(), "the array for buffer sizes is NULL");
    // SAFETY: the caller's promise.
    sizes.enumerate().for_each(|(index, size)| unsafe { array.add(index).write(size) })
}
