//! Matrix products: each element of the result is a row of the weights dotted with a row of the input.
//!
//! [`multiplication`] lists a product's tokens and the matrices that they meet. [`table`] chooses its kernel, from the
//! families [`dot`], [`panel`] and [`float`], and [`kernel`] runs it. `docs/kernels.md` is the guide, with a glossary.

// Other architectures have few byte kernels, or none.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

/// Joins lines of assembly.
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
macro_rules! lines {
    ($($line:expr),* $(,)?) => { concat!($($line, "\n"),*) };
}

#[cfg(target_arch = "aarch64")]
pub mod arm;
#[cfg(target_arch = "arm")]
pub mod arm32;
mod batches;
mod dot;
pub mod float;
mod formats;
mod input;
mod kernel;
mod multiplication;
pub mod panel;
mod product;
mod reference;
mod table;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use {input::Rounded, kernel::runs, multiplication::Multiplication, product::Fused, table::multiplies_halves};

#[cfg(target_arch = "aarch64")]
pub use arm::sme::Unit;

use crate::work::Work;
use crate::{Result, View};
use product::Product;

/// Multiplies each matrix of `input` by one of `weights`, which repeats along the outer dimensions.
pub fn mul_mat(work: &Work, weights: &View, input: &View, &dst: &View) -> Result {
    Multiplication { weights, input, ids: None, dst, may_round: true }.run(work, Fused::default(), &mut None)
}

/// The same with the input's exact values, whatever the type of the weights.
pub fn mul_mat_unrounded(work: &Work, weights: &View, input: &View, &dst: &View) -> Result {
    Multiplication { weights, input, ids: None, dst, may_round: false }.run(work, Fused::default(), &mut None)
}

/// Multiplies each token by the experts that `ids` picks for it.
pub fn mul_mat_id(work: &Work, weights: &View, input: &View, ids: &View, &dst: &View) -> Result {
    Multiplication { weights, input, ids: Some(ids), dst, may_round: true }.run(work, Fused::default(), &mut None)
}

/// Only 64-bit ARM has a matrix unit that we use.
#[cfg(not(target_arch = "aarch64"))]
#[derive(Clone, Copy)]
pub enum Unit {}

#[cfg(not(target_arch = "aarch64"))]
impl Unit {
    pub fn of(_: crate::Isa) -> Option<Unit> {
        None
    }

    pub fn multiply_panel(self, _panel: &[f32], _matrix: &[f32], _pitch: usize, _out: &mut [f32], _add: bool) {
        match self {}
    }
}
