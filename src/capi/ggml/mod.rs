//! The functions of `ggml.h`.

mod context;
mod report;
mod tensor;
mod quantize;
mod types;
