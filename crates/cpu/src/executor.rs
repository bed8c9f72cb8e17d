//! Runs graphs, keeping threads and scratch memory from one to the next.

use crate::pool::{Pool, PoolOptions};
use crate::work::{Scratch, Work};
use crate::{Error, Failure, Graph, Isa, ops};

/// How to run one graph.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub threads: usize,
    pub isa: Isa,
    /// Use only the plain kernels, and fuse nothing.
    pub use_reference: bool,
}

#[derive(Default)]
pub struct Executor {
    pool: Pool,
    scratch: Scratch,
}

impl Executor {
    pub fn new(options: PoolOptions) -> Executor {
        Executor { pool: Pool::new(options), scratch: Scratch::default() }
    }

    /// Runs `graph` on this thread and the pool's, asking `should_stop` after each node.
    pub fn run(
        &mut self,
        graph: &Graph,
        settings: Settings,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<(), Failure> {
        let work = self.work(settings);
        for index in 0..graph.len() {
            ops::run(&work, graph.node(index)).map_err(|error| Failure { node: index, error })?;
            if should_stop() {
                return Err(Failure { node: index, error: Error::Aborted });
            }
        }
        Ok(())
    }

    pub(crate) fn work(&mut self, settings: Settings) -> Work<'_> {
        Work::new(&self.pool, &self.scratch, settings)
    }
}
