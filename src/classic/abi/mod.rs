//! The structs that C sees, a module per header, with the core's.

#![allow(non_camel_case_types)]

mod ggml;
mod ggml_alloc;
// Under its own name the module would hide the struct `ggml_backend`.
#[path = "ggml_backend.rs"]
mod ggml_backend_h;
mod ggml_backend_impl;

pub use crate::core::abi::*;
pub use ggml::{ggml_cgraph, ggml_cplan, ggml_hash_set, ggml_tensor, ggml_type_traits_t};
pub use ggml::{of_2023::*, optimizer::*};
pub use {ggml_alloc::*, ggml_backend_h::*, ggml_backend_impl::*};
