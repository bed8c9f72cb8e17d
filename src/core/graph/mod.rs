//! Contexts, tensors, op builders and graphs.

pub mod autodiff;
pub mod builders;
mod cgraph;
mod context;
mod elements;
mod forward;
mod layout;
mod model;
mod name;
mod op;
mod owned;
mod params;
mod print;
mod tensor;

pub use cgraph::{Graph, cells};
pub use context::{Context, TENSOR_OVERHEAD, ggml_object};
pub use layout::{divides, packed_layout};
pub use model::{ContextModel, GraphModel, Outline, TensorData, TensorModel, ggml_cgraph, ggml_tensor};
pub use owned::OwnedContext;
pub(crate) use params::params;
pub use params::{ParamWords, Params};
pub(crate) use tensor::fields;
pub use tensor::{Operands, Shape, Sources, Tensor, tensor_array};

// In an export or a callback, these say `const` to C.
pub use {Context as ConstContext, Graph as ConstGraph, Tensor as ConstTensor};
