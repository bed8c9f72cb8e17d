//! ggml's element types and block formats.
//!
//! [`quantize`] and [`dequantize`] convert a row of any type. [`blocks`] has the layouts, for kernels that read them.

#![deny(unsafe_code)]

mod bits;
pub mod blocks;
pub mod codebook;
mod conventional;
mod floats;
mod numbers;
mod rows;
mod search;
mod types;
mod wide;

pub use blocks::{Block, FP4_VALUES, IQ4_VALUES};
pub use half::{bf16, f16};
pub use rows::{dequantize, dot, first_non_finite, quantize, quantize_conventionally, quantize_rows};
pub use types::Type;
