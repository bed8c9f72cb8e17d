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

/// Every op's parameters.
pub mod params {
    pub use super::{attention::params::*, convolution::params::*, custom::params::*, elementwise::params::*};
    pub use super::{image::Pool, image::params::*, matrix::params::*, movement::params::*, recurrent::params::*};
    pub use super::{rope::params::*, rows::params::*, views::params::*};
}

pub use convolution::Window;
pub use custom::Callback;
pub use image::{PoolWindow, scale_mode};
pub use movement::Region;
pub use node::{GRADIENT_FIRST, Placement, gradient_first};
pub use recurrent::{DELTA_NET_COUNTS_SNAPSHOTS, PACKED_HEADS, SCAN_HAS_HEADS, Scan, heads_shape};
pub use rope::{Frequencies, Rope, yarn_range};
pub(super) use views::scatter;

/// What every family of builders needs.
mod prelude {
    pub use super::node::Placement;
    pub use crate::core::abi::*;
    pub use crate::core::graph::layout::divides;
    pub(crate) use crate::core::graph::params;
    pub use crate::core::graph::{Context, Shape, Tensor, TensorModel};
    pub(crate) use crate::core::report::require;
    pub use bytemuck::{Pod, Zeroable};
}
