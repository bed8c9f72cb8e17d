//! A loop of about a microsecond, of which one worker gets the end.
//!
//! On the board, threads claim in turns and look at each other's homes, and the cache lines that this moves take as long
//! as such a loop. An errand is cut once and claimed once.

use super::board::Body;
use super::system::{self, AtomicUsize, UnsafeCell};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{mem, ptr};

/// The number of the worker that runs errands.
pub const RUNNER: usize = 1;

const IDLE: usize = 0;
const POSTED: usize = 1;
const TAKEN: usize = 2;

#[derive(Default)]
#[repr(align(128))]
pub struct Errand {
    state: AtomicUsize,
    /// Written only when idle, and read only after a claim.
    posted: UnsafeCell<Option<(Body<'static>, Range<usize>)>>,
    /// Where the body lies, so that it arrives during the claim. A torn read only fetches the wrong lines.
    address: AtomicUsize,
    bytes: AtomicUsize,
}

// SAFETY: `state` orders every access to `posted`.
unsafe impl Sync for Errand {}

impl Errand {
    /// Posts the items from `cut` on, calls `wake`, and does the others. Only the pool's owner calls this.
    ///
    /// Says whether the worker was done first. If it has not begun by then, the caller does its items too.
    #[inline]
    pub fn run(&self, cut: usize, count: usize, body: Body, wake: impl FnOnce()) -> bool {
        // SAFETY: `Finish` outlasts every use of `body`, even if it unwinds.
        let body = unsafe { mem::transmute::<Body, Body<'static>>(body) };
        // SAFETY: nobody holds a claim.
        self.posted.with_mut(|posted| unsafe { *posted = Some((body, cut..count)) });
        self.address.store(ptr::from_ref(body).addr(), Relaxed);
        self.bytes.store(size_of_val(body), Relaxed);
        self.state.store(POSTED, Release);
        let finish = Finish(self);
        wake();
        body(0..cut, 0);
        if self.is_idle() {
            mem::forget(finish);
            return true;
        }
        if self.withdraw() {
            body(cut..count, 0);
        }
        false
    }

    #[inline]
    pub fn is_posted(&self) -> bool {
        self.state.load(Relaxed) == POSTED
    }

    /// Runs what is posted, if anything is.
    pub fn take(&self) {
        if !self.is_posted() {
            return;
        }
        system::fetch(self.address.load(Relaxed), self.bytes.load(Relaxed));
        if self.state.compare_exchange(POSTED, TAKEN, Acquire, Relaxed).is_ok() {
            // SAFETY: the errand stays posted until it is idle again.
            let (body, items) = self.posted.with(|posted| unsafe { (*posted).clone() }).expect("it was posted");
            body(items, RUNNER);
            self.state.store(IDLE, Release);
        }
    }

    #[inline]
    fn is_idle(&self) -> bool {
        self.state.load(Acquire) == IDLE
    }

    /// It looks first, since even a failed exchange takes the line from the worker.
    fn withdraw(&self) -> bool {
        self.is_posted() && self.state.compare_exchange(POSTED, IDLE, Relaxed, Relaxed).is_ok()
    }
}

/// Waits for a worker that has begun. If the body threw before that, none will.
struct Finish<'a>(&'a Errand);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.withdraw();
        super::board::wait_until(|| self.0.is_idle());
    }
}

/// How much more the caller does than the worker, in floats read or written.
///
/// It is learned, since the worker's start depends on how far apart the two cores are, and threads move.
#[derive(Default)]
pub struct Lead(Cell<usize>);

impl Lead {
    const STEP: usize = 16;

    /// The worker's part of `count` items. With a long lead it gets none, as the caller would also wait long for its answer.
    #[inline]
    pub fn workers_part(&self, count: usize, cost: usize) -> usize {
        let (lead, total) = (self.0.get(), count * cost);
        if 3 * lead <= total {
            return (total - lead) / (2 * cost);
        }
        // So the worker is tried again now and then.
        self.0.set(lead - 1);
        0
    }

    /// Waiting costs the caller more than a few items do, so this settles where it waits one time in five.
    #[inline]
    pub fn learn(&self, worker_was_first: bool) {
        self.0.set(if worker_was_first {
            self.0.get().saturating_sub(Self::STEP)
        } else {
            self.0.get() + 4 * Self::STEP
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worker's part in each of many loops, where it starts `delay` floats later than the caller.
    fn parts(lead: &Lead, delay: usize) -> Vec<usize> {
        let (count, cost) = (200, 50);
        let mut parts = Vec::new();
        for _ in 0..2000 {
            let part = lead.workers_part(count, cost);
            if part > 0 {
                lead.learn(delay + part * cost <= (count - part) * cost);
            }
            parts.push(part);
        }
        parts.split_off(1000)
    }

    #[test]
    fn the_lead_follows_the_workers_delay() {
        let lead = Lead::default();
        assert!(parts(&lead, 2000).iter().all(|part| (78..=81).contains(part)));
        // A worker that is too late to help is seldom asked.
        let asked = parts(&lead, 6000).into_iter().filter(|&part| part > 0).count();
        assert!((1..20).contains(&asked), "{asked}");
        assert!(parts(&lead, 1000).iter().all(|part| (88..=91).contains(part)));
    }
}
