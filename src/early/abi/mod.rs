//! The structs that C sees, with the core's.

#![allow(non_camel_case_types)]

mod ggml;

pub use crate::core::abi::*;
pub use ggml::{ggml_cgraph, ggml_tensor, of_2023::*, optimizer::*, quantize_fns_t};
