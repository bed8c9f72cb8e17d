//! The functions of `ggml-cpu.h`.

mod compute;
mod elements;
mod features;
mod types;
