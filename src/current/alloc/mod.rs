//! Gives tensors their memory: one after another, or for a graph, sharing it among those that are not live together.

mod arena;
mod graph;
mod linear;
mod listing;
mod plan;
mod planner;
mod pool;
#[path = "../../parts/space.rs"]
mod space;

pub use arena::TensorArena;
pub use graph::{Fit, GraphAllocator, ggml_gallocr, ggml_gallocr_t};
pub use linear::{allocate_tensors, total_size};
pub use listing::Listing;
pub use plan::needs_memory;
