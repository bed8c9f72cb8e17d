//! The structs that C sees, a module per header, with the core's.

#![allow(non_camel_case_types)]

mod ggml;
mod ggml_alloc;
// Under its own name the module would hide the struct `ggml_backend`.
#[path = "ggml_backend.rs"]
mod ggml_backend_h;
mod ggml_backend_impl;
mod ggml_cpu;
mod ggml_impl;
mod ggml_opt;

pub use crate::core::abi::*;
pub use {ggml::*, ggml_alloc::*, ggml_backend_h::*, ggml_backend_impl::*, ggml_cpu::*, ggml_impl::*, ggml_opt::*};
