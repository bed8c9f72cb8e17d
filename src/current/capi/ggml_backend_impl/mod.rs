//! The functions of `ggml-backend-impl.h`, which backends use.

mod buffer;
mod meta;
mod registry;
