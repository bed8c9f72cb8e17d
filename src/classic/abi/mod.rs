//! The structs that C sees, a module per header.

#![allow(non_camel_case_types)]

mod ggml;
mod ggml_alloc;
// Under its own name the module would hide the struct `ggml_backend`.
#[path = "ggml_backend.rs"]
mod ggml_backend_h;
mod ggml_backend_impl;

/// What the shared code knows under the same names.
pub mod model {
    pub use super::ggml::{ggml_cgraph, ggml_hash_set, ggml_scratch, ggml_tensor};
    pub use super::{ggml_alloc::*, ggml_backend_h::*, ggml_backend_impl::*};
}

pub use crate::abi::*;
pub use ggml::optimizer::*;
// These hide the later types of the same names.
pub use ggml::{HalfByValue, ggml_cplan, ggml_from_float_t, ggml_to_float_t, ggml_type_traits_t, ggml_vec_dot_t};
