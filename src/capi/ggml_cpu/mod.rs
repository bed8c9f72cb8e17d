//! The functions of `ggml-cpu.h`.

mod elements;
mod backend;
mod compute;
mod features;
