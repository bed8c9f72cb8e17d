//! Devices, their streams of work, the registry that lists them and the scheduler that shares a graph among them.

mod allocate;
pub mod cpu;
mod device;
pub mod loader;
pub mod meta;
#[path = "../../parts/mirror.rs"]
pub mod mirror;
pub mod registry;
pub mod sched;
mod stream;

use super::abi::{ggml_backend_eval_callback, ggml_backend_graph_copy};
pub use allocate::{allocate_all, size_of_all, tensors_of};
pub use device::{Device, Event, Registration};
pub use stream::{Backend, Lifetimes};
