//! The structs, enums and constants that C sees, a module per header.

#![allow(non_camel_case_types)]

mod convert;
mod ggml;
mod ggml_cpu;
mod gguf;
mod release;

#[cfg(not(classic))]
mod ggml_alloc;
// Under its own name the module would hide the struct `ggml_backend`.
#[cfg(not(classic))]
#[path = "ggml_backend.rs"]
mod ggml_backend_h;
#[cfg(not(classic))]
mod ggml_backend_impl;
#[cfg(not(classic))]
mod ggml_impl;
#[cfg(not(classic))]
mod ggml_opt;

#[cfg(classic)]
pub use crate::classic::abi::model::*;
#[cfg(not(classic))]
pub use {ggml_alloc::*, ggml_backend_h::*, ggml_backend_impl::*, ggml_impl::*, ggml_opt::*};

pub(crate) use convert::handle;
pub use convert::{CCount, CLength, Count, FromC, IntoC, Length, Text, argument, array_argument};
pub use ggml::*;
pub use ggml_cpu::*;
pub use gguf::*;
pub use release::*;
pub use rggml_quant::Type;
pub use std::ffi::{c_char, c_int, c_void};
