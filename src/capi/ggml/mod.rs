//! The functions of `ggml.h`.

mod context;
#[cfg(not(classic))]
mod gradients;
mod graph;
mod layout;
mod names;
mod ops;
mod quantize;
mod report;
mod system;
mod tensor;
mod thread_pool;
mod types;
