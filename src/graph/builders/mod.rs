//! The op builders. Each checks its operands and adds a tensor that says what to compute; none computes anything.
//!
//! Backends written in C read the results, so the order of each op's sources and parameters is fixed.

mod attention;
mod convolution;
mod custom;
mod elementwise;
mod image;
mod matrix;
mod movement;
mod node;
mod recurrent;
mod rope;
mod rows;
mod training;
mod views;

pub use convolution::Window;
pub use custom::Callback;
pub use image::{PoolWindow, scale_mode};
pub use movement::Region;
pub use node::{Placement, gradient_first};
pub use recurrent::{Scan, heads_shape};
pub use rope::{Frequencies, Rope, yarn_range};
pub(super) use views::scatter;

/// What every family of builders needs.
mod prelude {
    pub use super::node::Placement;
    pub use crate::abi::*;
    pub use crate::graph::layout::divides;
    pub use crate::graph::{Context, Shape, Tensor};
    pub(crate) use crate::report::require;
}
