//! The functions of `ggml.h`.

mod gradients;
