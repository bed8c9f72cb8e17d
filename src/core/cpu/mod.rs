//! Lowers C graphs for `rggml-cpu` to run, and keeps the threads that run them.

mod compute;
mod cores;
mod custom;
pub mod features;
pub mod lower;
mod lowered;
pub mod numa;
pub mod operands;
mod placement;
mod profile;
mod readers;
pub mod runner;
mod slot;
mod snapshot;
mod thread_pool;

pub use compute::{Job, compute, failure};
pub use lowered::Lowered;
pub use thread_pool::{ThreadPool, default_pool_params};
