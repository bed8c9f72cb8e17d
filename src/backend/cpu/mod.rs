//! The CPU device, which lowers C graphs for `rggml-cpu` to run.

mod compute;
mod custom;
mod device;
pub mod features;
mod lower;
pub mod numa;
mod operands;
mod placement;
mod procs;
mod profile;
mod runner;
pub mod stream;
mod thread_pool;

pub use compute::{compute, plan};
pub use device::registration;
pub use thread_pool::{ThreadPool, default_pool_params, ggml_threadpool};
