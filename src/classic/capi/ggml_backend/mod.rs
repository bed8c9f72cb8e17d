//! The functions of `ggml-backend.h`.

mod backend;
mod buffer;
#[cfg(not(backend_owns_buffers))]
mod buffer_type;
#[cfg(not(backend_owns_buffers))]
mod mirror;
#[cfg(not(backend_owns_buffers))]
mod registry;
mod sched;
mod transfer;
