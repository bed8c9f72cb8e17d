//! The caller's own thread pools.

use super::numa;
use super::placement::{self, Cores};
use super::runner::{Runner, Slot};
use crate::abi::*;
use crate::report::{boxed_or_null, require};
use rggml_cpu::PoolOptions;
use rggml_fallible::{Allocated, try_box};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const DEFAULT_POLL: u32 = 50;

pub fn default_pool_params(n_threads: c_int) -> ggml_threadpool_params {
    let (cpumask, prio) = ([false; _], GGML_SCHED_PRIO_NORMAL);
    ggml_threadpool_params { cpumask, n_threads, prio, poll: DEFAULT_POLL, strict_cpu: false, paused: false }
}

/// Threads that compute graphs.
#[allow(non_camel_case_types)]
pub struct ggml_threadpool {
    layout: Layout,
    spin: Duration,
    is_paused: AtomicBool,
    runner: Slot,
}

/// Where and how urgently each thread runs.
#[derive(Clone)]
struct Layout {
    threads: usize,
    cores: Cores,
    is_strict: bool,
    priority: Priority,
}

handle! {
    ThreadPool(ggml_threadpool)
}

impl Layout {
    /// Places the current thread. Number 0 is the caller, who takes the core after the workers'.
    fn place(&self, number: usize) {
        placement::set_priority(self.priority);
        match self.cores.len() {
            0 => {}
            count if self.is_strict => {
                placement::set_affinity(&[self.cores[(number + self.threads - 1) % self.threads % count]])
            }
            _ => placement::set_affinity(&self.cores),
        }
    }
}

impl ThreadPool {
    /// The calling thread counts as one of the pool's, and is placed too unless the pool starts paused.
    pub fn new(params: &ggml_threadpool_params) -> Option<ThreadPool> {
        require!(params.n_threads > 0, "a thread pool needs a thread, and {} were asked for", params.n_threads);
        let layout = Layout {
            threads: (params.n_threads as usize).min(GGML_MAX_N_THREADS),
            cores: (0..).zip(params.cpumask).filter_map(|(core, is_set)| is_set.then_some(core)).collect(),
            is_strict: params.strict_cpu,
            priority: params.prio.checked().unwrap_or(Priority::Normal),
        };
        if !params.paused {
            layout.place(0);
        }
        let spin = PoolOptions::default().spin * params.poll.min(100) / DEFAULT_POLL;
        let pool = ggml_threadpool { layout, spin, is_paused: params.paused.into(), runner: Slot::default() };
        // SAFETY: the box lives until `free`.
        unsafe { ThreadPool::from_ptr(boxed_or_null(Ok(pool))) }
    }

    /// # Safety
    /// The pool is not used again.
    pub unsafe fn free(self) {
        // SAFETY: it came from `new`.
        drop(unsafe { Box::from_raw(self.as_ptr()) });
    }

    fn state(&self) -> &ggml_threadpool {
        // SAFETY: a handle's object is live, and C never sees inside this one.
        unsafe { &*self.as_ptr() }
    }

    pub fn thread_count(self) -> c_int {
        self.state().layout.threads as c_int
    }

    /// Idle workers go to sleep by themselves, within the time that the polling level allows. So a pause only means
    /// that another thread may call next, and must be placed.
    pub fn set_paused(self, is_paused: bool) {
        self.state().is_paused.store(is_paused, Relaxed);
    }

    pub(super) fn take_runner(self) -> Allocated<Box<Runner>> {
        let state = self.state();
        if state.is_paused.swap(false, Relaxed) {
            state.layout.place(0);
        }
        state.runner.take().map(Ok).unwrap_or_else(|| {
            let (layout, cores) = (state.layout.clone(), Some(state.layout.cores.len()).filter(|&count| count > 0));
            let on_start = move |number| {
                numa::place_worker(number);
                layout.place(number);
            };
            Runner::new(PoolOptions { spin: state.spin, cores, on_start: Some(try_box(on_start)?) })
        })
    }

    pub(super) fn return_runner(self, runner: Box<Runner>) {
        self.state().runner.offer(runner);
    }
}
