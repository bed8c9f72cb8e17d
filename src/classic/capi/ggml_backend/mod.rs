//! The functions of `ggml-backend.h`.

mod backend;
mod buffer;
mod buffer_type;
mod mirror;
mod registry;
mod sched;
mod transfer;
