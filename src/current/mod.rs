//! The front end of today's object model: devices, buffer types, the graph allocator, the scheduler and training.

pub mod abi;
mod alloc;
mod backend;
mod buffer;
mod capi;
mod cpu;
mod graph;
mod opt;
#[path = "../parts/vtable.rs"]
mod vtable;
