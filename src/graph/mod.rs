//! Contexts, tensors, op builders and graphs.

mod cgraph;
mod context;
mod tensor;

pub use cgraph::Graph;
pub use context::{Context, ggml_context};
pub use tensor::{Shape, Tensor};
