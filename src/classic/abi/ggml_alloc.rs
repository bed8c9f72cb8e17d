//! The types of `ggml-alloc.h`.

pub enum ggml_tallocr {}
pub type ggml_tallocr_t = *mut ggml_tallocr;
