//! The exported functions, a module per header: each converts its arguments and makes one call.
//!
//! A doc comment here becomes the function's comment in the C header.

mod ggml;
#[cfg(not(classic))]
mod ggml_alloc;
#[cfg(not(classic))]
mod ggml_backend;
#[cfg(not(classic))]
mod ggml_backend_impl;
mod ggml_cpu;
mod ggml_impl;
#[cfg(not(classic))]
mod ggml_opt;
#[cfg(not(classic))]
mod ggml_quants;
pub mod gguf;
mod rggml;

/// What every module of exports needs.
pub mod prelude {
    pub use crate::abi::*;
    pub use crate::backend::Backend;
    #[cfg(not(classic))]
    pub use crate::backend::{Device, Event, Registration};
    pub use crate::buffer::{Buffer, BufferType};
    pub use crate::graph::builders::{Placement, gradient_first};
    pub use crate::graph::{Context, Graph, Tensor, tensor_array};
    pub use rggml_macros::{export, export_variadic};

    // These say `const` in the headers.
    pub type ConstContext = Context;
    pub type ConstGraph = Graph;
    pub type ConstTensor = Tensor;
    pub use crate::graph::ggml_context;
}
