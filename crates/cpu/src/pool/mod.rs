//! Threads that stay alive between graphs.
//!
//! The calling thread posts a loop and works on it too. It waits for the loop's tasks, never for a thread, so a worker
//! that is asleep, slow or descheduled holds up nothing that it has not begun.
//!
//! The rest reaches threads and atomics only through `system`, which `tests/loom.rs` replaces with a model.

mod board;
mod crew;
mod errand;
mod offer;
mod pace;
#[cfg(unix)]
mod posix;
#[cfg(unix)]
mod signals;
// It has no unsafe code, and Miri would take minutes over it.
#[cfg(all(test, not(miri)))]
mod simulation;
#[cfg(unix)]
mod standing;
mod system;
#[cfg(test)]
mod tests;
mod upcoming;
#[cfg(windows)]
mod windows;
mod workers;

#[cfg(unix)]
use posix as threads;
#[cfg(windows)]
use windows as threads;

pub use upcoming::Upcoming;
pub use workers::{Pool, PoolOptions};
