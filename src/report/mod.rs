//! Logging, and aborting on a broken contract.

pub mod abort;
pub mod log;

pub use abort::stop_panics;
pub(crate) use abort::{fatal, require};
pub(crate) use log::log;

use std::ffi::CString;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, whether or not a C++ exception once passed through its holder.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Messages quote names from files, which may hold NUL bytes.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
