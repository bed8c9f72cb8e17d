//! Memory, locking and backtraces for backends.

use crate::core::capi::prelude::*;
use crate::core::report::{lock, log, print_backtrace};
use crate::core::system;
use std::ptr;
use std::sync::{Condvar, Mutex, PoisonError};

/// Whether a thread is in the critical section. No guard can be held from one call to the next.
static ENTERED: Mutex<bool> = Mutex::new(false);
static LEFT: Condvar = Condvar::new();

/// Takes the one lock that backends share. It is not recursive.
#[export]
pub fn ggml_critical_section_start() {
    *LEFT.wait_while(lock(&ENTERED), |entered| *entered).unwrap_or_else(PoisonError::into_inner) = true;
}

/// Releases the lock of `ggml_critical_section_start`.
#[export]
pub fn ggml_critical_section_end() {
    *lock(&ENTERED) = false;
    LEFT.notify_one();
}

/// Allocates memory that is aligned to a cache line. Returns NULL for 0 bytes, or if there is no memory.
#[export]
pub fn ggml_aligned_malloc(size: usize) -> *mut c_void {
    if size == 0 {
        return ptr::null_mut();
    }
    system::allocate_aligned(size).unwrap_or_else(|| {
        log!(Error, "no memory for {size} bytes");
        ptr::null_mut()
    })
}

/// Frees memory from `ggml_aligned_malloc`. NULL is ignored.
#[export]
pub fn ggml_aligned_free(ptr: *mut c_void, _size: usize) {
    // SAFETY: the memory came from `ggml_aligned_malloc`.
    unsafe { system::free_aligned(ptr) }
}

/// Writes the calling thread's stack to stderr, unless `GGML_NO_BACKTRACE` is set.
#[export]
pub fn ggml_print_backtrace() {
    print_backtrace();
}
