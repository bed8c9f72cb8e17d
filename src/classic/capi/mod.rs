//! The exported functions that later releases lack or have otherwise, a module per header.

mod ggml;
mod ggml_alloc;
mod ggml_backend;
mod ggml_backend_impl;
mod ggml_impl;
#[path = "../../parts/of_2023/capi/rows.rs"]
mod ggml_quants;

/// What every module of exports needs.
mod prelude {
    pub use crate::classic::abi::*;
    pub use crate::classic::alloc::{TensorAllocator, ggml_allocr, ggml_allocr_t, ggml_gallocr, ggml_gallocr_t};
    pub use crate::classic::backend::{Backend, Buffer, BufferType};
    pub use crate::classic::sched::Sched;
    pub use crate::core::capi::prelude::*;
}
