//! Tensors and graphs as this generation lays them out, and its backward pass.

mod backward;
mod fusion;
#[path = "../../parts/slots.rs"]
mod slots;
mod tables;
mod tensor;
mod tensor_set;
mod uses;

pub use slots::slots_for;
pub use tables::next_uid;
pub use tensor_set::TensorSet;
