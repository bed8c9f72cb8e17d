//! Logging, reporting a lack of memory, and aborting on a broken contract.

pub mod abort;
mod line;
pub mod log;
mod memory;

pub use abort::stop_panics;
pub(crate) use abort::{fatal, require};
pub(crate) use log::log;
pub use memory::{boxed_or_null, logged};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, whether or not a C++ exception once passed through its holder.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
