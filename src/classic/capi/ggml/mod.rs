//! The functions of `ggml.h`.

mod compute;
mod gguf;
mod graph;
mod ops;
mod optimizer;
mod quantize;
mod rope;
mod system;
mod types;
