//! The exported functions that later releases lack or have otherwise, a module per header.

mod ggml;
mod ggml_alloc;
mod ggml_backend;
mod ggml_backend_impl;
mod ggml_impl;
mod ggml_quants;

/// What every module of exports needs.
pub mod prelude {
    pub use crate::capi::prelude::*;
    pub use crate::classic::abi::{HalfByValue, ggml_cplan, ggml_type_traits_t};
    pub use crate::classic::abi::{ggml_opt_callback, ggml_opt_context, ggml_opt_params};
    pub use crate::classic::alloc::TensorAllocator;
    pub use crate::classic::backend::Sched;
}
