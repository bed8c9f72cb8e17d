//! Logging, reporting a lack of memory, and aborting on a broken contract.
//!
//! Nothing here uses the heap, since the failure to report may be that there is none.

pub mod abort;
mod backtrace;
mod line;
pub mod log;
mod memory;
mod panic;
mod setting;
mod stderr;
mod text;

pub use super::release::LogLevel;
pub(crate) use abort::{fatal, require};
pub use backtrace::print_backtrace;
pub(crate) use log::log;
pub use memory::{boxed_or_null, logged};
pub use panic::stop_panics;
pub use text::{Lossy, OsError, lossy};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, whether or not a C++ exception once passed through its holder.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
