//! What a kernel is given: an instruction set, threads and scratch memory.

mod block;
mod scratch;
mod seating;

pub use scratch::{Scratch, Temp};
pub use seating::{Job, Seatings};

use crate::pool::{Pool, Upcoming};
use crate::{Isa, Result, Settings};
use bytemuck::Pod;
use seating::Shape;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::slice;
use std::time::Instant;

/// Handing out less than this much work, in floats read or written, costs more than it saves.
const SMALLEST_TASK: usize = 8192;
/// Loops of this much work are too brief to share as tasks, but gain from an errand.
const BRIEF_LOOPS: Range<usize> = SMALLEST_TASK / 2..3 * SMALLEST_TASK;

/// A kernel is ordinary code on the calling thread, which shares out its loops through this.
pub struct Work<'a> {
    pub isa: Isa,
    /// Use only the plain kernels.
    pub use_reference: bool,
    pub settings: Settings,
    asked_threads: usize,
    threads: usize,
    /// How many of them the system gave. It is not asked again within a graph.
    started: OnceCell<usize>,
    kernel: Cell<Option<&'static str>>,
    pool: &'a Pool,
    scratch: &'a Scratch,
    seatings: &'a RefCell<Seatings>,
}

impl<'a> Work<'a> {
    pub fn new(pool: &'a Pool, scratch: &'a Scratch, seatings: &'a RefCell<Seatings>, settings: Settings) -> Work<'a> {
        let Settings { threads, isa, use_reference, .. } = settings;
        let isa = if use_reference { Isa::PORTABLE } else { isa };
        let asked_threads = threads.max(1);
        // More threads than cores would only take turns.
        Work {
            isa,
            use_reference,
            settings: Settings { isa, ..settings },
            asked_threads,
            threads: if asked_threads > 1 { asked_threads.min(pool.cores()) } else { 1 },
            started: OnceCell::new(),
            kernel: Cell::default(),
            pool,
            scratch,
            seatings,
        }
    }

    /// The most threads that share a loop.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Tells the profiler which of an op's kernels was chosen.
    pub fn name_kernel(&self, name: &'static str) {
        self.kernel.set(Some(name));
    }

    pub fn take_kernel(&self) -> &'static str {
        self.kernel.take().unwrap_or(if self.use_reference { "reference" } else { "rows" })
    }

    /// Memory that is aligned to a cache line and holds leftovers. It goes back to the executor when dropped.
    pub fn temp<T: Pod>(&self, len: usize) -> Result<Temp<'a, T>> {
        self.scratch.take(len)
    }

    /// Says what the product after this one will read. It starts no thread.
    pub fn announce(&self, upcoming: Upcoming) {
        self.pool.announce(self.started.get().copied().unwrap_or(1), upcoming);
    }

    /// Covers `0..count` with calls of `body`, where each item costs about as much as touching `cost` floats.
    ///
    /// The ranges differ from run to run, so no result may depend on them.
    pub fn split(&self, count: usize, cost: usize, body: impl Fn(Range<usize>) + Sync) {
        self.share(count, cost, &|range, _| body(range));
    }

    /// The same for a body that borrows nothing. A worker gets all of that at once, so a briefer loop is worth sharing.
    #[inline]
    pub fn split_owned(&self, count: usize, cost: usize, body: impl Fn(Range<usize>) + Sync + 'static) {
        /// Keeps the caller's other variables off the lines that the worker reads.
        #[repr(align(128))]
        struct Apart<F>(F);
        let apart = Apart(body);
        let body = move |items, _| {
            let Apart(body) = &apart;
            body(items)
        };
        if BRIEF_LOOPS.contains(&count.saturating_mul(cost)) && self.start_threads() > 1 {
            return self.pool.run_briefly(count, cost, &body);
        }
        self.share(count, cost, &body);
    }

    /// As [`Work::split`], giving each call `len` elements of scratch that no other thread has.
    pub fn split_with<T: Pod>(
        &self,
        count: usize,
        cost: usize,
        len: usize,
        body: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) -> Result {
        self.share_with(count, cost, len, |range, scratch, _| body(range, scratch))
    }

    /// As [`Work::split_with`], telling each call whether it is to use the matrix unit. Without a `job`, none is.
    pub fn split_seated(
        &self,
        job: Option<Job>,
        count: usize,
        cost: usize,
        len: usize,
        body: impl Fn(Range<usize>, &mut [f32], bool) + Sync,
    ) -> Result {
        let shape = Shape { threads: self.threads, sizes: [count, cost, len] };
        let timed = job.filter(|_| self.settings.unit_threads.is_none()).map(|job| (job as usize, Instant::now()));
        let seats = match timed {
            Some((job, _)) => self.seatings.borrow()[job].seats(shape),
            None => job.and(self.settings.unit_threads).unwrap_or(0),
        };
        // The calling thread is the first, and the likeliest to be on a big core.
        self.share_with(count, cost, len, |range, scratch, thread| body(range, scratch, thread < seats))?;
        if let Some((job, start)) = timed {
            self.seatings.borrow_mut()[job].record(shape, start.elapsed());
        }
        Ok(())
    }

    fn share_with<T: Pod>(
        &self,
        count: usize,
        cost: usize,
        len: usize,
        body: impl Fn(Range<usize>, &mut [T], usize) + Sync,
    ) -> Result {
        if len == 0 {
            self.share(count, cost, &|range, thread| body(range, &mut [], thread));
            return Ok(());
        }
        // Whole pairs of cache lines, so that threads share none.
        let stride = len.next_multiple_of(128usize.div_ceil(size_of::<T>()));
        let mut slots = self.temp::<T>(stride.saturating_mul(self.threads))?;
        let slots = SharedPtr(slots.as_mut_ptr());
        // SAFETY: each thread has its own number below `self.threads`, and so its own slot.
        self.share(count, cost, &|range, thread| body(range, unsafe { slots.slice(thread * stride, len) }, thread));
        Ok(())
    }

    /// Calls `body(index, count)` for up to `limit` indices, all on threads of their own if they wait for each other.
    pub fn on_each_thread(&self, limit: usize, body: impl Fn(usize, usize) + Sync) {
        let count = self.pool.grow(self.asked_threads.min(limit).max(1));
        self.pool.run_together(count, &|range, _| range.for_each(|index| body(index, count)));
    }

    fn share(&self, count: usize, cost: usize, body: &(dyn Fn(Range<usize>, usize) + Sync)) {
        if count == 0 {
            return;
        }
        if self.threads == 1 || count == 1 || count.saturating_mul(cost) < 2 * SMALLEST_TASK {
            return body(0..count, 0);
        }
        let grain = SMALLEST_TASK.div_ceil(cost).max(count.div_ceil(Pool::MAX_TASKS));
        self.pool.run(count.div_ceil(grain), self.start_threads(), &move |tasks, thread| {
            body(tasks.start * grain..count.min(tasks.end * grain), thread)
        });
    }

    #[inline]
    fn start_threads(&self) -> usize {
        *self.started.get_or_init(|| self.pool.grow(self.threads))
    }
}

/// A pointer through which threads write parts of one buffer.
#[derive(Clone, Copy)]
pub struct SharedPtr<T>(pub *mut T);

// SAFETY: the pointer is only an address; `slice` and whoever dereferences `get` answer for its use.
unsafe impl<T> Sync for SharedPtr<T> {}
// SAFETY: as above.
unsafe impl<T> Send for SharedPtr<T> {}

impl<T> SharedPtr<T> {
    #[inline(always)]
    pub fn get(self) -> *mut T {
        self.0
    }

    /// # Safety
    /// The elements lie in the buffer, and nothing else touches them while the slice lives.
    #[inline(always)]
    pub unsafe fn slice<'a>(self, start: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.0.add(start), len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::run;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[test]
    fn each_item_runs_once() {
        let many = (if cfg!(miri) { 2 } else { Pool::MAX_TASKS + 1 }, 1 << 20);
        for threads in [1, 2, 5] {
            for (count, cost) in [(0, 1), (1, 1 << 20), (7, 1), (3, 1 << 20), (1001, 100), (1001, 1 << 20), many] {
                let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                let tally = |items: Range<usize>| items.for_each(|i| _ = runs[i].fetch_add(1, Relaxed));
                run(Isa::PORTABLE, threads, false, |work| work.split(count, cost, tally));
                assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{count} items on {threads} threads");
            }
        }
    }
}
