//! Devices, their streams of work, the registry that lists them and the scheduler that shares a graph among them.

pub mod cpu;
mod device;
pub mod loader;
pub mod meta;
pub mod mirror;
pub mod registry;
pub mod sched;
mod stream;

pub use device::{Device, Event, Registration};
pub use stream::Backend;

use crate::buffer::{Buffer, BufferType};
use crate::graph::Context;

/// Gives memory to each tensor of `context` that has none. `None` on failure, or if none needs any.
pub fn allocate_context(context: Context, kind: BufferType) -> Option<Buffer> {
    match meta::is_meta_type(kind) {
        true => meta::allocate_context(context, kind),
        false => crate::alloc::allocate_context(context, kind),
    }
}
