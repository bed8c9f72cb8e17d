//! Threads and memory that outlive a graph.
//!
//! whisper.cpp makes a backend for a single small graph, and many callers make a plan for each. Starting threads and
//! mapping scratch every time would cost more than such graphs do, so idle runners wait here.

use super::numa;
use crate::graph::Tensor;
use rggml_cpu::{Executor, PoolOptions};
use rggml_fallible::{Allocated, try_box};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::{mem, process, ptr};

pub struct Runner {
    pub executor: Executor,
    pub graph: rggml_cpu::Graph,
    /// The C node behind each node of `graph`.
    pub origins: Vec<Tensor>,
    process: u32,
}

impl Runner {
    pub fn new(options: PoolOptions) -> Allocated<Box<Runner>> {
        try_box(Runner {
            executor: Executor::new(options)?,
            graph: Default::default(),
            origins: Vec::new(),
            process: process::id(),
        })
    }
}

/// Room for one idle runner. It takes no lock, which another thread could hold when the process forks.
#[derive(Default)]
pub struct Slot(AtomicPtr<Runner>);

impl Slot {
    pub fn take(&self) -> Option<Box<Runner>> {
        let runner = self.0.swap(ptr::null_mut(), AcqRel);
        // SAFETY: the pointer came from a box, and the swap made it ours.
        let runner = (!runner.is_null()).then(|| unsafe { Box::from_raw(runner) })?;
        if runner.process != process::id() {
            // Its threads stayed in the parent, so it can be neither used nor joined.
            mem::forget(runner);
            return None;
        }
        Some(runner)
    }

    /// Gives the runner back if the slot is full.
    pub fn offer(&self, runner: Box<Runner>) -> Option<Box<Runner>> {
        let runner = Box::into_raw(runner);
        // SAFETY: a pointer that was not stored is still ours.
        self.0
            .compare_exchange(ptr::null_mut(), runner, AcqRel, Relaxed)
            .err()
            .map(|_| unsafe { Box::from_raw(runner) })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.take();
    }
}

static IDLE: [Slot; 4] = [const { Slot(AtomicPtr::new(ptr::null_mut())) }; _];
static USERS: AtomicUsize = AtomicUsize::new(0);

/// A runner that nobody else has. Graphs that run at once, or within each other, each get their own.
pub fn take_shared() -> Allocated<Box<Runner>> {
    IDLE.iter().find_map(Slot::take).map(Ok).unwrap_or_else(|| {
        end_with_library();
        Runner::new(PoolOptions { on_start: Some(try_box(numa::place_worker)?), ..PoolOptions::default() })
    })
}

/// Idle workers must not outlive their code. In a shared library, an exit handler runs when it is unloaded.
fn end_with_library() {
    extern "C" fn at_exit() {
        release_idle();
    }
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.swap(true, Relaxed) {
        // SAFETY: the handler takes no argument and does not unwind.
        unsafe { libc::atexit(at_exit) };
    }
}

/// Keeps a runner for each live backend, or one if there is none.
pub fn return_shared(runner: Box<Runner>) {
    IDLE.iter().take(USERS.load(Relaxed).max(1)).try_fold(runner, |runner, slot| slot.offer(runner));
}

pub fn release_idle() {
    IDLE.iter().for_each(|slot| drop(slot.take()));
}

/// A backend's interest in the idle runners. They are released when the last one is dropped.
pub struct Interest(());

impl Interest {
    pub fn new() -> Interest {
        USERS.fetch_add(1, Relaxed);
        Interest(())
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        if USERS.fetch_sub(1, Relaxed) == 1 {
            release_idle();
            super::profile::report();
        }
    }
}
