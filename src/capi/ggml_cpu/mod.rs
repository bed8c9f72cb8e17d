//! The functions of `ggml-cpu.h`.

mod elements;
