//! Threads that stay alive between graphs.
//!
//! The calling thread posts a loop and works on it too. It waits for the loop's tasks, never for a thread, so a worker
//! that is asleep, slow or descheduled holds up nothing that it has not begun.
//!
//! Only `system` touches the standard library's threads and atomics. `tests/loom.rs` replaces it with a model.

mod board;
mod pace;
mod system;
#[cfg(test)]
mod tests;
mod workers;

pub use workers::{Pool, PoolOptions};
