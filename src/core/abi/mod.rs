//! The types that C sees in every generation, a module per header, and the checks on values that cross.

#![allow(non_camel_case_types)]

mod convert;
mod ggml;
mod ggml_cpu;
mod gguf;
mod handle;

pub use super::release::*;
pub use convert::*;
pub use ggml::*;
pub use ggml_cpu::*;
pub use gguf::*;
pub use handle::{Adopt, Hook};
pub(crate) use handle::{field, handle, object};
pub use rggml_macros::accessors;
pub use rggml_quant::Type;
pub use std::ffi::{c_char, c_int, c_void};
