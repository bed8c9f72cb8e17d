//! Contexts, tensors, op builders and graphs.

mod cgraph;
mod context;
mod forward;
mod layout;
mod name;
mod op;
mod owned;
mod tensor;
mod tensor_set;

pub use cgraph::{Graph, next_uid};
pub use context::{Context, TENSOR_OVERHEAD, ggml_context, ggml_object};
pub use layout::packed_layout;
pub use owned::OwnedContext;
pub use tensor::{Shape, Tensor};
pub use tensor_set::TensorSet;
