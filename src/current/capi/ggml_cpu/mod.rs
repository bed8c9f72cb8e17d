//! The functions of `ggml-cpu.h`.

mod backend;
mod compute;
