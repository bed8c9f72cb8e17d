//! Contexts, tensors, op builders and graphs.

mod autodiff;
pub mod builders;
mod cgraph;
mod context;
mod elements;
mod forward;
mod fusion;
mod layout;
mod name;
mod op;
mod op_symbol;
mod owned;
mod print;
mod tensor;
mod tensor_set;
mod uses;

pub use cgraph::{Graph, next_uid};
pub use context::{Context, TENSOR_OVERHEAD, ggml_context, ggml_object};
pub use layout::{divides, packed_layout};
pub use owned::OwnedContext;
pub use tensor::{Operands, Shape, Tensor, tensor_array};
pub use tensor_set::TensorSet;
