//! Contexts, tensors, op builders and graphs.

pub mod autodiff;
pub mod builders;
mod cgraph;
mod context;
mod elements;
mod forward;
mod layout;
mod name;
mod op;
mod op_symbol;
mod owned;
mod print;
mod rank;
mod slots;
mod tensor;

// `classic` has its own methods under the same names.
#[cfg(not(classic))]
mod flags;
#[cfg(not(classic))]
mod fusion;
#[cfg(not(classic))]
mod tables;
#[cfg(not(classic))]
mod tensor_set;
#[cfg(not(classic))]
mod uses;

pub use cgraph::Graph;
pub use context::{Context, TENSOR_OVERHEAD, ggml_context, ggml_object};
pub use layout::{divides, packed_layout};
pub use owned::OwnedContext;
pub use slots::slots_for;
pub use tensor::{Operands, Shape, Tensor, tensor_array};
#[cfg(classic)]
pub(crate) use {cgraph::cells, tensor::fields};
#[cfg(not(classic))]
pub use {tables::next_uid, tensor_set::TensorSet};
