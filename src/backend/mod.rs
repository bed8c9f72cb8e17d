//! Devices, their streams of work, the registry that lists them and the scheduler that shares a graph among them.

pub mod cpu;
mod device;
mod stream;

pub use device::{Device, Event, Registration};
pub use stream::Backend;
