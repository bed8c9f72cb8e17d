//! Lowers C graphs for `rggml-cpu` to run, and keeps the threads that run them.

mod compute;
mod cores;
mod custom;
pub mod features;
pub mod lower;
pub mod numa;
pub mod operands;
mod placement;
mod profile;
mod readers;
pub mod runner;
mod slot;
mod thread_pool;

pub use compute::{Job, compute, failure};
pub use thread_pool::{ThreadPool, default_pool_params};
