//! The functions of `ggml-alloc.h`.

mod combined;
mod graph;
mod tensors;
