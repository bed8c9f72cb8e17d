//! Plans and runs tensor graphs on the CPU. It knows no C, no prefix and no release.

mod attention;
mod chain;
mod error;
mod executor;
mod graph;
mod layout;
mod matmul;
pub mod ops;
mod plan;
mod pool;
mod recurrent;
mod rows;
mod simd;
#[cfg(test)]
mod testing;
mod timing;
mod view;
mod window;
mod work;

pub use error::{Error, Failure, Result};
pub use executor::{Executor, Settings};
pub use graph::{Graph, Node, Readers};
pub use pool::PoolOptions;
pub use simd::{Isa, prefetch};
pub use timing::Timing;
pub use view::View;
pub use work::Scratch;
