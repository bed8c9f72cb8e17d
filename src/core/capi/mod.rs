//! The functions that every generation exports, a module per header: each converts its arguments and makes one call.
//!
//! A doc comment here becomes the function's comment in the C header.

#![allow(non_camel_case_types)]

mod ggml;
mod ggml_cpu;
mod ggml_impl;
pub mod gguf;
mod rggml;
#[cfg(stand_in)]
pub mod shadowed;

/// What every module of exports needs.
pub mod prelude {
    pub use crate::core::abi::*;
    pub use crate::core::graph::builders::{Placement, gradient_first};
    pub use crate::core::graph::{ConstContext, ConstGraph, ConstTensor, Context, Graph, Tensor, tensor_array};
    pub use crate::core::graph::{GraphModel, ggml_cgraph, ggml_tensor};
    pub use rggml_macros::{export, export_variadic, exports};
}
