//! Tensors and graphs, where they differ from the later ones.

mod backward;
mod builders;
mod checkpoints;
pub mod file;
mod scratch;
mod tables;
mod tensor;
mod tensor_set;

pub use builders::{Rotary, symbol};
pub use scratch::Scratch;
pub use tables::lay_out;
pub use tensor_set::TensorSet;
