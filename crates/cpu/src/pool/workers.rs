//! Giving each caller workers that run as it does.
//!
//! A worker that a background thread started would hold up a foreground caller, and without privileges its priority
//! cannot be raised. So no worker changes: callers of each standing get a crew that such a caller started.

use super::board::Body;
use super::crew::Crew;
use super::offer::{self, Loop};
use super::system::{self, Standing};
use super::upcoming::Upcoming;
use rggml_fallible::{Allocated, Arc, try_arc};
use std::cell::RefCell;
use std::time::Duration;

/// Enough that callers in the background, at the default and in the foreground can take turns and start no thread.
const MAX_CREWS: usize = 3;

pub struct PoolOptions {
    /// How long a worker looks for more work before it sleeps.
    pub spin: Duration,
    /// The cores that the workers may use, if they are not the calling thread's.
    pub cores: Option<usize>,
    /// Runs on each new worker, with its number from 1, to set its affinity and priority.
    pub on_start: Option<Box<dyn Fn(usize) + Send + Sync>>,
}

impl Default for PoolOptions {
    fn default() -> PoolOptions {
        // Long enough to span the gap between two tokens, and too short to show in a battery.
        PoolOptions { spin: Duration::from_millis(1), cores: None, on_start: None }
    }
}

pub struct Pool {
    options: Arc<PoolOptions>,
    /// The most recently used comes first.
    crews: RefCell<Vec<(Standing, Crew)>>,
}

impl Pool {
    pub const MAX_TASKS: usize = offer::MAX_TASKS;

    /// Starts no thread until one is needed.
    pub fn new(options: PoolOptions) -> Allocated<Pool> {
        let mut crews = Vec::new();
        crews.try_reserve_exact(MAX_CREWS)?;
        Ok(Pool { options: try_arc(options)?, crews: crews.into() })
    }

    pub fn cores(&self) -> usize {
        self.options.cores.or_else(system::cores).unwrap_or(usize::MAX)
    }

    /// Makes sure of `threads` threads for this caller, its own included. Returns fewer if the system refuses more.
    pub fn grow(&self, threads: usize) -> usize {
        if threads <= 1 {
            return threads;
        }
        let (standing, mut crews) = (Standing::of_this_thread(), self.crews.borrow_mut());
        match crews.iter().position(|(own, _)| *own == standing) {
            Some(index) => (0..index).rev().for_each(|before| crews.swap(before, before + 1)),
            None => {
                let Ok(crew) = Crew::new() else { return 1 };
                crews.truncate(MAX_CREWS - 1);
                crews.insert(0, (standing, crew));
            }
        }
        crews[0].1.grow(threads, &self.options)
    }

    /// Covers `0..tasks` with calls of `body(range, thread)`, on threads numbered below `width`, which is from `grow`.
    pub fn run(&self, tasks: usize, width: usize, body: Body) {
        self.post(Loop { tasks, width, needs_all: false }, body);
    }

    /// The same for one task on each thread, where the tasks may wait for each other.
    pub fn run_together(&self, width: usize, body: Body) {
        self.post(Loop { tasks: width, width, needs_all: true }, body);
    }

    /// As [`Pool::run`] on at most two threads, for `count` items that each touch `cost` floats and take about a
    /// microsecond in all. The last `grow` must have given a worker.
    #[inline]
    pub fn run_briefly(&self, count: usize, cost: usize, body: Body) {
        self.crews.borrow()[0].1.run_briefly(count, cost, body);
    }

    /// Says what a later loop will read, for threads to fetch as they finish the next one.
    pub fn announce(&self, width: usize, upcoming: Upcoming) {
        if width > 1 {
            self.crews.borrow()[0].1.announce(width, upcoming);
        }
    }

    fn post(&self, work: Loop, body: Body) {
        if work.width > 1 { self.crews.borrow()[0].1.run(work, body) } else { body(0..work.tasks, 0) }
    }
}
