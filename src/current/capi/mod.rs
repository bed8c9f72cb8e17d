//! The exported functions that earlier generations lack or have otherwise, a module per header.

mod ggml;
mod ggml_alloc;
mod ggml_backend;
mod ggml_backend_impl;
mod ggml_cpu;
mod ggml_impl;
mod ggml_opt;
mod ggml_quants;

/// What every module of exports needs.
mod prelude {
    pub use crate::core::capi::prelude::*;
    pub use crate::current::abi::*;
    pub use crate::current::backend::{Backend, Device, Event, Registration};
    pub use crate::current::buffer::{Buffer, BufferType};
}
