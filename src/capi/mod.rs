//! The exported functions, a module per header: each converts its arguments and makes one call.
//!
//! A doc comment here becomes the function's comment in the C header.

mod ggml;
mod ggml_alloc;
mod ggml_backend;
mod ggml_backend_impl;
mod ggml_cpu;
mod ggml_impl;
mod ggml_opt;
mod ggml_quants;
mod gguf;
mod rggml;

/// What every module of exports needs.
mod prelude {
    pub use crate::abi::*;
    pub use crate::backend::{Backend, Device, Event, Registration};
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
