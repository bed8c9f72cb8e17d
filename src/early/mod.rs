//! The front end of the object model of June 2023. An op's parameters are a tensor, graphs are values, and there are
//! no backends.
//!
//! An export here adds to the core's, or takes the place of one.

pub mod abi;
mod capi;
mod cpu;
mod graph;
mod opt;
#[path = "../parts/of_2023/quantize.rs"]
mod quantize;
