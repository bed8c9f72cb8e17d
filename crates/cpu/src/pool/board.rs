//! Where a loop is posted, and threads claim parts of it.

use super::pace::{Offer, Pace};
use super::system::{self, AtomicBool, AtomicU64, AtomicUsize, UnsafeCell};
use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// Runs a range of tasks on the thread with the given number.
pub type Body<'a> = &'a (dyn Fn(Range<usize>, usize) + Sync);

/// The fields share a cache line on purpose: a worker that claims a task needs them all.
#[derive(Default)]
#[repr(align(128))]
pub struct Board {
    /// An [`Offer`] in one word, so that a claim is always on the loop that is posted now.
    offer: AtomicU64,
    unfinished: AtomicUsize,
    /// The body and the number of tasks. Written only when no task is unfinished, and read only after a claim.
    posted: UnsafeCell<Option<(Body<'static>, usize)>>,
    closed: AtomicBool,
}

// SAFETY: `offer` and `unfinished` order every access to `posted`.
unsafe impl Sync for Board {}

fn pack(Offer { unclaimed, width, needs_all }: Offer) -> u64 {
    (width as u64) << 33 | u64::from(needs_all) << 32 | unclaimed as u64
}

#[inline]
fn unpack(word: u64) -> Offer {
    Offer { unclaimed: word as u32 as usize, width: (word >> 33) as usize, needs_all: word >> 32 & 1 == 1 }
}

impl Board {
    /// Posts a loop, calls `wake`, and works as thread 0 until it is done. Only the pool's owner calls this.
    pub fn run(&self, offer: Offer, body: Body, pace: &Pace, wake: impl FnOnce()) {
        let tasks = offer.unclaimed;
        assert_eq!(self.unfinished.load(Relaxed), 0, "a loop within a loop");
        // SAFETY: nobody holds a claim, and `Finish` outlasts every use of `body`, even if it unwinds.
        self.posted.with_mut(|posted| unsafe { *posted = Some((mem::transmute::<Body, Body<'static>>(body), tasks)) });
        self.unfinished.store(tasks, Relaxed);
        self.offer.store(pack(offer), Release);
        let _finish = Finish(self);
        wake();
        self.help(0, pace);
    }

    /// Whether there is a reason for this worker to stop waiting.
    #[inline]
    pub fn wants(&self, thread: usize, pace: &Pace) -> bool {
        pace.claim(unpack(self.offer.load(Relaxed)), thread) > 0 || self.is_closed()
    }

    /// Runs tasks until none is left for this thread.
    pub fn help(&self, thread: usize, pace: &Pace) {
        let (mut own, mut all, mut threads) = (0, 0, 0);
        while let Some((Offer { unclaimed, width, .. }, taken)) = self.claim(thread, pace) {
            let _done = Done(self, taken);
            // SAFETY: the loop stays posted until the claimed tasks are finished.
            let (body, tasks) = self.posted.with(|posted| unsafe { *posted }).expect("a claim is on a posted loop");
            body(tasks - unclaimed..tasks - unclaimed + taken, thread);
            // A worker may go straight on to the next loop.
            if tasks != all || unclaimed + own > all {
                pace.learn(mem::take(&mut own), mem::replace(&mut all, tasks), mem::replace(&mut threads, width));
            }
            own += taken;
        }
        pace.learn(own, all, threads);
    }

    /// Takes a share of what is left: large at first, so claims are few, and small at the end, so threads end together.
    fn claim(&self, thread: usize, pace: &Pace) -> Option<(Offer, usize)> {
        let mut word = self.offer.load(Relaxed);
        loop {
            let offer = unpack(word);
            let taken = Some(pace.claim(offer, thread)).filter(|&taken| taken > 0)?;
            match self.offer.compare_exchange_weak(word, word - taken as u64, Acquire, Relaxed) {
                Ok(_) => return Some((offer, taken)),
                Err(now) => word = now,
            }
        }
    }

    pub fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }
}

/// Counts claimed tasks as finished.
struct Done<'a>(&'a Board, usize);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.unfinished.fetch_sub(self.1, Release);
    }
}

/// Waits for the tasks that workers have begun. If the body threw, the rest are withdrawn.
struct Finish<'a>(&'a Board);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        let board = self.0;
        while let Some((_, taken)) = board.claim(0, &Pace::default()) {
            drop(Done(board, taken));
        }
        let finished = || board.unfinished.load(Acquire) == 0;
        if !system::spin_until(Duration::from_millis(5), finished) {
            while !finished() {
                system::nap();
            }
        }
    }
}
