//! Runs graphs, keeping threads and scratch memory from one to the next.

use crate::plan::Run;
use crate::pool::{Pool, PoolOptions};
use crate::work::{Scratch, Seatings, Work};
use crate::{Error, Failure, Graph, Isa, Timing};
use rggml_fallible::Allocated;
use std::cell::RefCell;
use std::time::Instant;

/// How to run one graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub threads: usize,
    pub isa: Isa,
    /// Use only the plain kernels, and fuse nothing.
    pub use_reference: bool,
    /// How many threads use a matrix unit where the others can do without it. `None` goes by measured pace.
    pub unit_threads: Option<usize>,
    /// Whether a product with F16 weights may round its input to 11 bits, as ggml did before 1.0.
    pub may_round_to_halves: bool,
}

impl Settings {
    /// With the fastest kernels of `isa`.
    pub fn new(threads: usize, isa: Isa) -> Settings {
        Settings { threads, isa, use_reference: false, unit_threads: None, may_round_to_halves: true }
    }
}

pub struct Executor {
    pool: Pool,
    scratch: Scratch,
    seatings: RefCell<Seatings>,
}

impl Executor {
    pub fn new(options: PoolOptions) -> Allocated<Executor> {
        Ok(Executor { pool: Pool::new(options)?, scratch: Scratch::default(), seatings: RefCell::default() })
    }

    /// Runs `graph` on this thread and the pool's, asking `should_stop` after each step. It plans it if need be.
    ///
    /// With `timings`, each step is timed and added to them.
    pub fn run(
        &mut self,
        graph: &mut Graph,
        settings: Settings,
        should_stop: &mut dyn FnMut() -> bool,
        mut timings: Option<&mut Vec<Timing>>,
    ) -> Result<(), Failure> {
        graph.plan(settings).map_err(|cause| Failure { node: 0, error: cause.into() })?;
        let work = self.work(settings);
        let mut run = Run::new(graph, &work);
        while let Some(step) = run.next_step() {
            let (node, start) = (step.first, timings.is_some().then(Instant::now));
            let Some(outcome) = run.try_step(&step) else { continue };
            outcome.map_err(|error| Failure { node, error })?;
            if let (Some(timings), Some(start)) = (timings.as_mut(), start) {
                let duration = start.elapsed();
                timings.push(Timing { nodes: step.nodes().collect(), kernel: work.take_kernel(), start, duration });
            }
            if should_stop() {
                return Err(Failure { node, error: Error::Aborted });
            }
        }
        Ok(())
    }

    /// Swapping this lets one set of threads serve several owners, each with memory of its own.
    pub fn scratch(&mut self) -> &mut Scratch {
        &mut self.scratch
    }

    pub(crate) fn work(&mut self, settings: Settings) -> Work<'_> {
        Work::new(&self.pool, &self.scratch, &self.seatings, settings)
    }
}
