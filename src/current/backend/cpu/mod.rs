//! The CPU as a device and a backend.

mod description;
mod device;
mod procs;
pub mod stream;

pub use device::registration;
