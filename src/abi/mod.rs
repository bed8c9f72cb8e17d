//! The structs, enums and constants that C sees, a module per header.

#![allow(non_camel_case_types)]

mod convert;
mod ggml;
mod ggml_alloc;
// Under its own name the module would hide the struct `ggml_backend`.
#[path = "ggml_backend.rs"]
mod ggml_backend_h;
mod ggml_backend_impl;
mod ggml_cpu;
mod ggml_impl;
mod ggml_opt;
mod gguf;
mod release;

pub(crate) use convert::handle;
pub use convert::{FromC, IntoC, Text, argument, array_argument};
pub use ggml::*;
pub use ggml_alloc::*;
pub use ggml_backend_h::*;
pub use ggml_backend_impl::*;
pub use ggml_cpu::*;
pub use ggml_impl::*;
pub use ggml_opt::*;
pub use gguf::*;
pub use release::*;
pub use rggml_quant::Type;
pub use std::ffi::{c_char, c_int, c_void};
