//! Threads and memory that outlive a graph.
//!
//! whisper.cpp makes a backend for a single small graph, and many callers make a plan for each. Starting threads every
//! time would cost more than such graphs do, so idle runners wait here. A backend brings its own memory to the runner,
//! so that freeing a large model returns it.

use super::cores::Cores;
use super::slot::Slot;
use super::{Lowered, numa};
use crate::core::system;
use rggml_cpu::{Executor, PoolOptions, Scratch};
use rggml_fallible::{Allocated, try_box};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{mem, process};

pub struct Runner {
    pub executor: Executor,
    pub lowered: Lowered,
    /// The cores that its workers were told to keep to, if any.
    pub(super) mask: Cores,
    process: u32,
}

/// All of a runner that grows with its graphs.
#[derive(Default)]
pub(super) struct Memory {
    scratch: Scratch,
    lowered: Lowered,
}

impl Runner {
    pub(super) fn new(options: PoolOptions, mask: Cores) -> Allocated<Box<Runner>> {
        try_box(Runner { executor: Executor::new(options)?, lowered: Lowered::default(), mask, process: process::id() })
    }

    pub(super) fn swap_memory(&mut self, memory: &mut Memory) {
        mem::swap(self.executor.scratch(), &mut memory.scratch);
        mem::swap(&mut self.lowered, &mut memory.lowered);
    }
}

impl Slot<Runner> {
    /// After a fork, a runner's threads have stayed in the parent, so it can be neither used nor joined.
    pub(super) fn take_live(&self) -> Option<Box<Runner>> {
        let runner = self.take()?;
        if runner.process != process::id() {
            mem::forget(runner);
            return None;
        }
        Some(runner)
    }
}

static IDLE: [Slot<Runner>; 4] = [const { Slot::empty() }; _];
static USERS: AtomicUsize = AtomicUsize::new(0);

/// A runner that nobody else has. Graphs that run at once, or within each other, each get their own.
pub fn take_shared() -> Allocated<Box<Runner>> {
    IDLE.iter().find_map(Slot::take_live).map(Ok).unwrap_or_else(|| {
        end_with_library();
        Runner::new(PoolOptions { on_start: Some(try_box(numa::place_worker)?), ..PoolOptions::default() }, Cores::NONE)
    })
}

/// Idle workers must not outlive their code.
fn end_with_library() {
    extern "C" fn at_exit() {
        release_idle();
    }
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.swap(true, Relaxed) {
        system::guard_unloading(at_exit);
    }
}

/// Keeps a runner for each live backend, or one if there is none.
pub fn return_shared(runner: Box<Runner>) {
    IDLE.iter().take(USERS.load(Relaxed).max(1)).try_fold(runner, |runner, slot| slot.offer(runner));
}

pub fn release_idle() {
    IDLE.iter().for_each(|slot| drop(slot.take_live()));
}

/// What a backend holds: its own memory, and an interest in the idle runners, which are released with the last backend.
pub struct Tenant(Slot<Memory>);

impl Tenant {
    pub fn new() -> Tenant {
        USERS.fetch_add(1, Relaxed);
        Tenant(Slot::empty())
    }

    /// Graphs that run at once on one backend each get their own.
    pub(super) fn take_memory(&self) -> Allocated<Box<Memory>> {
        self.0.take().map_or_else(|| try_box(Memory::default()), Ok)
    }

    pub(super) fn return_memory(&self, memory: Box<Memory>) {
        self.0.offer(memory);
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        if USERS.fetch_sub(1, Relaxed) == 1 {
            release_idle();
            super::profile::report();
        }
    }
}
