//! The functions of `ggml-alloc.h`.

mod graph;
mod linear;
