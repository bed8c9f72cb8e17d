//! Products that are summed in `f32`, whatever the types and strides. The input is not rounded.
//!
//! The kernels are [`dot`] and [`panel`]. Attention shares their inner loops, [`gemv`] and [`tile`].

pub mod convert;
pub mod dot;
pub mod format;
pub mod gemv;
pub mod panel;
pub mod tile;
