//! The object model of 2023. Its tensors carry their gradients, and it has its own allocators and backends.
//!
//! It shares contexts, most builders, the rules of differentiation, GGUF and the kernels. An export of `capi` here
//! adds to the shared ones, or takes the place of one.

pub mod abi;
mod alloc;
pub mod backend;
pub mod buffer;
mod capi;
mod compute;
mod graph;
mod lower;
mod opt;
mod quantize;
mod traits;

pub use compute::{count_runs, lower_into};
pub use graph::{Scratch, lay_out, symbol};
