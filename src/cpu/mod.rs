//! Lowers C graphs for `rggml-cpu` to run, and keeps the threads that run them.

mod compute;
mod custom;
pub mod features;
pub mod lower;
pub mod numa;
pub mod operands;
mod placement;
mod profile;
pub mod runner;
#[cfg(not(classic))]
mod schedule;
mod thread_pool;

pub use compute::{compute, failure, plan};
pub use thread_pool::{ThreadPool, default_pool_params, ggml_threadpool};
