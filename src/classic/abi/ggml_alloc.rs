//! The types of `ggml-alloc.h`.

pub use crate::classic::alloc::{ggml_allocr, ggml_gallocr, ggml_tallocr};

pub type ggml_allocr_t = *mut ggml_allocr;
pub type ggml_tallocr_t = *mut ggml_tallocr;
pub type ggml_gallocr_t = *mut ggml_gallocr;
