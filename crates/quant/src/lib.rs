//! ggml's element types and block formats.

mod types;

pub use types::Type;
