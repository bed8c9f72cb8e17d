//! The functions of `ggml.h`.

mod context;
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
