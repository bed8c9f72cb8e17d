//! Devices, their streams of work, the registry that lists them and the scheduler that shares a graph among them.

pub mod cpu;
mod device;
pub mod loader;
pub mod mirror;
pub mod registry;
pub mod sched;
mod stream;

pub use crate::alloc::allocate_context;
pub use device::{Device, Event, Registration};
pub use stream::Backend;
