//! The front end of the object model of 2023.
//!
//! Its tensors carry their gradients, and it has its own allocators and backends.
//! An export here adds to the core's, or takes the place of one.

pub mod abi;
mod alloc;
mod backend;
mod capi;
mod cpu;
mod graph;
mod opt;
#[path = "../parts/of_2023/quantize.rs"]
mod quantize;
mod sched;
mod traits;
#[path = "../parts/vtable.rs"]
mod vtable;
