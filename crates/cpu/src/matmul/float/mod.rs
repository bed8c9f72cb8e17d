//! Products that are summed in `f32`, whatever the types and strides. Only `half`, on ARM, rounds the input.
//!
//! The kernels are [`dot`] and [`panel`]. Attention shares their inner loops, [`gemv`] and [`tile`].

pub mod convert;
pub mod dot;
pub mod format;
pub mod gemv;
#[cfg(target_arch = "aarch64")]
pub mod half;
pub mod panel;
pub mod tile;
mod upcoming;
