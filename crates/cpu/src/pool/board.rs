//! Where a loop is posted, and threads claim parts of it.
//!
//! Moving a cache line between cores takes as long as hundreds of instructions. So each home has a line of its own, with
//! all that a claim needs, and no other thread touches that until it comes to help.

use super::errand::Errand;
use super::offer::{Loop, MAX_HOMES, Offer, home_of, round};
use super::pace::{Pace, Turn};
use super::system::{self, AtomicBool, AtomicU64, AtomicUsize, UnsafeCell};
use super::upcoming::{self, Fetcher, Notice, Upcoming};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;
use std::{mem, ptr};

/// A worker asks for this much of the caller's stack, from a loop's body upwards. What the body refers to lies there, and
/// following each reference in turn would wait for the other core every time.
const FRAME_BYTES: usize = 2048;

/// Runs a range of tasks on the thread with the given number.
pub type Body<'a> = &'a (dyn Fn(Range<usize>, usize) + Sync);

#[derive(Default)]
pub struct Board {
    homes: [Home; MAX_HOMES],
    notices: [Notice; MAX_HOMES],
    pub errand: Errand,
    closed: AtomicBool,
}

#[derive(Default)]
#[repr(align(128))]
struct Home {
    /// An [`Offer`] in one word, so that a claim is always on the loop that is posted now.
    offer: AtomicU64,
    unfinished: AtomicUsize,
    /// The body and the whole loop's number of tasks. Written only when no task is unfinished, and read only after a claim.
    posted: UnsafeCell<Option<(Body<'static>, usize)>>,
}

// SAFETY: `offer` and `unfinished` order every access to `posted`.
unsafe impl Sync for Home {}

impl Home {
    #[inline]
    fn offer(&self) -> Offer {
        Offer::unpack(self.offer.load(Relaxed))
    }

    /// Takes as many tasks as `count` asks for, unless that is none. `seen` is the offer when this thread last looked.
    #[inline]
    fn claim(&self, seen: &mut Offer, is_own: bool, count: impl Fn(&Offer) -> usize) -> Option<Claim<'_>> {
        loop {
            let (word, count) = (seen.pack(), Some(count(seen)).filter(|&count| count > 0)?);
            let tasks = seen.take(count, is_own);
            match self.offer.compare_exchange(word, seen.pack(), Acquire, Relaxed) {
                Ok(_) => return Some(Claim { home: self, tasks }),
                Err(now) => *seen = Offer::unpack(now),
            }
        }
    }
}

/// Dropping it counts its tasks as finished.
struct Claim<'a> {
    home: &'a Home,
    tasks: Range<usize>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.home.unfinished.fetch_sub(self.tasks.len(), Release);
    }
}

impl Board {
    /// Posts a loop, calls `wake`, and works as thread 0 until it is done. Only the pool's owner calls this.
    pub fn run(&self, work: Loop, serial: u8, body: Body, (pace, fetcher): &(Pace, Fetcher), wake: impl FnOnce()) {
        // SAFETY: `Finish` outlasts every use of `body`, even if it unwinds.
        let body = unsafe { mem::transmute::<Body, Body<'static>>(body) };
        let homes = &self.homes[..work.homes()];
        assert!(homes.iter().all(|home| home.unfinished.load(Relaxed) == 0), "a loop within a loop");
        let mut finish = Finish { homes, has_ended: false };
        for (home, offer) in homes.iter().zip(work.deal(serial)) {
            // SAFETY: nobody holds a claim.
            home.posted.with_mut(|posted| unsafe { *posted = Some((body, work.tasks)) });
            home.unfinished.store(offer.unclaimed.len(), Relaxed);
            home.offer.store(offer.pack(), Release);
        }
        wake();
        self.help(0, pace);
        finish.has_ended = true;
        self.fetch_ahead(0, fetcher, || are_finished(homes));
    }

    /// Says what a later loop of this width will read.
    pub fn announce(&self, width: usize, upcoming: Upcoming) {
        upcoming::announce(&self.notices[..width.min(MAX_HOMES)], upcoming);
    }

    /// Fetches the thread's part of that, until it `has_work`.
    #[inline]
    pub fn fetch_ahead(&self, thread: usize, fetcher: &Fetcher, has_work: impl Fn() -> bool) {
        if let Some(notice) = self.notices.get(thread) {
            fetcher.fetch(notice, has_work);
        }
    }

    /// Whether there is a reason for this worker to stop waiting.
    #[inline]
    pub fn wants(&self, thread: usize, pace: &Pace) -> bool {
        let offer = self.homes[home_of(thread)].offer();
        self.count(&offer, Turn { thread, found: offer.unclaimed.len(), done: 0 }, true, pace) > 0 || self.is_closed()
    }

    /// Runs tasks of the loop that is posted, until none is left for this thread.
    pub fn help(&self, thread: usize, pace: &Pace) {
        let mut seen = self.homes[home_of(thread)].offer();
        let Offer { width, serial, .. } = seen;
        let (mut turn, mut all) = (Turn { thread, found: seen.unclaimed.len(), done: 0 }, 0);
        if turn.found == 0 && thread > 0 {
            return;
        }
        for index in round(thread, width) {
            let (home, is_own) = (&self.homes[index], index == home_of(thread));
            if !is_own {
                seen = home.offer();
            }
            // The next loop is to be started at home.
            let count =
                |offer: &Offer, turn| if offer.serial == serial { self.count(offer, turn, is_own, pace) } else { 0 };
            while let Some(claim) = home.claim(&mut seen, is_own, |offer| count(offer, turn)) {
                // SAFETY: the loop stays posted until the claimed tasks are finished.
                let (body, tasks) = home.posted.with(|posted| unsafe { *posted }).expect("a claim is on a posted loop");
                if thread > 0 && turn.done == 0 {
                    system::fetch(ptr::from_ref(body).addr(), FRAME_BYTES);
                }
                body(claim.tasks.clone(), thread);
                (turn.done, all) = (turn.done + claim.tasks.len(), tasks);
            }
        }
        pace.learn(turn.done, all, width);
    }

    #[inline]
    fn count(&self, offer: &Offer, turn: Turn, is_own: bool, pace: &Pace) -> usize {
        let in_all_homes = || self.homes.iter().take(offer.width).map(|home| home.offer().unclaimed.len()).sum();
        pace.claim(offer, turn, is_own, in_all_homes)
    }

    pub fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }
}

#[inline]
fn are_finished(homes: &[Home]) -> bool {
    homes.iter().all(|home| home.unfinished.load(Acquire) == 0)
}

/// Waits for the tasks that workers have begun. If the body threw, the rest are withdrawn.
struct Finish<'a> {
    homes: &'a [Home],
    /// Whether the caller came to the end of its round, and so has left nothing unclaimed.
    has_ended: bool,
}

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        for home in self.homes.iter().filter(|_| !self.has_ended) {
            drop(home.claim(&mut home.offer(), false, |offer| offer.unclaimed.len()));
        }
        wait_until(|| are_finished(self.homes));
    }
}

/// Waits for work that another thread has begun.
#[inline]
pub fn wait_until(is_finished: impl Fn() -> bool) {
    if !system::spin_until(Duration::from_millis(5), &is_finished) {
        while !is_finished() {
            system::nap();
        }
    }
}
