//! The caller's own thread pools.

use super::cores::Cores;
use super::numa;
use super::placement::{self, Prioritised};
use super::runner::Runner;
use super::slot::Slot;
use crate::core::abi::*;
use crate::core::report::require;
use rggml_cpu::PoolOptions;
use rggml_fallible::{Allocated, try_box};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const DEFAULT_POLL: u32 = 50;

pub fn default_pool_params(n_threads: c_int) -> ggml_threadpool_params {
    let (cpumask, prio) = ([false; _], GGML_SCHED_PRIO_NORMAL);
    ggml_threadpool_params { cpumask, n_threads, prio, poll: DEFAULT_POLL, strict_cpu: false, paused: false }
}

pub struct Threads {
    layout: Layout,
    spin: Duration,
    /// Whether the system has refused a caller the pool's priority. That is then not tried, or logged, for each graph.
    was_refused: AtomicBool,
    runner: Slot<Runner>,
}

/// Where and how urgently each thread runs.
#[derive(Clone, Copy)]
struct Layout {
    threads: usize,
    /// Empty if there is none.
    mask: Cores,
    is_strict: bool,
    priority: Priority,
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.runner.take_live();
    }
}

object! {
    /// Threads that compute graphs.
    ThreadPool(ggml_threadpool) holds Threads
}

impl Layout {
    /// What is left of the mask in a process that has only these cores.
    ///
    /// If lost cores would leave threads without one, there is no mask: the system's choice is better than crowding.
    fn mask_within(&self, available: &Cores) -> Cores {
        let left = self.mask.intersection(available);
        if left.len() < self.threads.min(self.mask.len()) { Cores::NONE } else { left }
    }

    /// The mask as it can be kept now. The system may take cores away at any time, and give them back.
    fn current_mask(&self) -> Cores {
        if self.mask.is_empty() {
            return Cores::NONE;
        }
        let own = placement::affinity();
        if self.mask.intersection(&own) == self.mask {
            return self.mask;
        }
        self.mask_within(&own.union(&placement::process_affinity()))
    }

    /// The cores of `mask` that a thread keeps to. Number 0 is the caller, who takes the core after the workers'.
    fn seat(&self, mask: &Cores, number: usize) -> Option<Cores> {
        match self.threads.min(mask.len()) {
            0 => None,
            seats if self.is_strict => Some(mask.only((number + seats - 1) % seats)),
            _ => Some(*mask),
        }
    }
}

impl ThreadPool {
    /// Starts no thread, and leaves the calling one as it is.
    pub fn new(params: &ggml_threadpool_params) -> Option<ThreadPool> {
        require!(params.n_threads > 0, "a thread pool needs a thread, and {} were asked for", params.n_threads);
        let layout = Layout {
            threads: (params.n_threads as usize).min(GGML_MAX_N_THREADS),
            mask: (0..).zip(params.cpumask).filter_map(|(core, is_set)| is_set.then_some(core)).collect(),
            is_strict: params.strict_cpu,
            priority: params.prio.checked().unwrap_or(Priority::Normal),
        };
        let spin = PoolOptions::default().spin * params.poll.min(100) / DEFAULT_POLL;
        ThreadPool::boxed(Threads { layout, spin, was_refused: false.into(), runner: Slot::empty() })
    }

    pub fn thread_count(self) -> c_int {
        self.layout.threads as c_int
    }

    /// Workers are placed when they start, so when the usable mask has changed they are replaced.
    pub(super) fn take_runner(self) -> Allocated<Box<Runner>> {
        let Threads { layout, spin, runner, .. } = &*self;
        let mask = layout.current_mask();
        runner.take_live().filter(|runner| runner.mask == mask).map(Ok).unwrap_or_else(|| {
            let (layout, cores) = (*layout, Some(mask.len()).filter(|&count| count > 0));
            let on_start = move |number| {
                placement::set_priority(layout.priority);
                match layout.seat(&mask, number) {
                    Some(seat) => placement::set_affinity(&seat),
                    None => numa::place_worker(number),
                }
            };
            Runner::new(PoolOptions { spin: *spin, cores, on_start: Some(try_box(on_start)?) }, mask)
        })
    }

    pub(super) fn seat_of_caller(self, mask: &Cores) -> Option<Cores> {
        self.layout.seat(mask, 0)
    }

    pub(super) fn prioritise_caller(self) -> Option<Prioritised> {
        let Threads { layout, was_refused, .. } = &*self;
        if layout.priority == Priority::Normal || was_refused.load(Relaxed) {
            return None;
        }
        let prioritised = Prioritised::to(layout.priority);
        was_refused.store(prioritised.is_none(), Relaxed);
        prioritised
    }

    pub(super) fn return_runner(self, runner: Box<Runner>) {
        self.runner.offer(runner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strict(threads: usize, mask: impl IntoIterator<Item = usize>) -> Layout {
        Layout { threads, mask: mask.into_iter().collect(), is_strict: true, priority: Priority::Normal }
    }

    #[test]
    fn a_mask_is_kept_only_while_it_has_a_core_for_each_thread_that_had_one() {
        let within = |threads, cores| strict(threads, 4..8).mask_within(&Cores::from_iter(0..cores));
        assert_eq!([within(4, 8), within(6, 8)], [Cores::from_iter(4..8); 2]);
        assert_eq!(within(2, 6), Cores::from_iter(4..6));
        assert_eq!([within(3, 6), within(1, 4)], [Cores::NONE; 2]);
    }

    #[test]
    fn threads_that_share_a_loop_have_a_core_each() {
        for threads in 2..6 {
            let layout = strict(threads, [3, 70]);
            let seats = [0, 1].map(|number| layout.seat(&layout.mask, number).unwrap());
            assert_eq!(seats, [70, 3].map(|core| Cores::from_iter([core])));
        }
    }
}
