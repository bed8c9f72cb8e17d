//! Devices, their streams of work, the registry that lists them and the scheduler that shares a graph among them.

mod allocate;
pub mod cpu;
mod device;
pub mod loader;
pub mod meta;
pub mod registry;
pub mod sched;
mod stream;

pub use allocate::{allocate_all, size_of_all, tensors_of};
pub use device::{Device, Event, Registration};
pub use stream::Backend;
