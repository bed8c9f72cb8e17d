//! How much a thread claims at once.
//!
//! A little core that took a big core's share would keep the others waiting for it, and near the end of a loop so would
//! a single task. So each thread remembers what part of recent loops it got through.

use super::offer::{MAX_HOMES, Offer};
use std::cell::Cell;

/// Shorter loops say little about a thread's speed.
const TELLING_TASKS: usize = 16;
/// The smallest claim, in parts of an equal one.
const SLOWEST: usize = 16;
/// However slow it was, a thread joins a loop of a few tasks for each thread, and so finds out when it has got faster.
const LEAST_HOPE: f32 = 0.25;

/// A thread's progress in one loop.
#[derive(Clone, Copy)]
pub struct Turn {
    pub thread: usize,
    /// The tasks that were in its home when it came.
    pub found: usize,
    pub done: usize,
}

/// A moving average of a thread's part of each loop, where 1 is an equal part.
pub struct Pace(Cell<f32>);

impl Default for Pace {
    fn default() -> Pace {
        Pace(Cell::new(1.0))
    }
}

impl Pace {
    /// Half of what the thread can expect to do of a home's tasks: many at first, so claims are few, and few at the end,
    /// so threads end together.
    ///
    /// It is 0 for a worker whose one task would hold up the rest. The caller, thread 0, sees to whatever is left.
    /// Counting the tasks that are left `in_all_homes` disturbs their threads, so it is asked for last.
    #[inline]
    pub fn claim(&self, offer: &Offer, turn: Turn, is_own: bool, in_all_homes: impl FnOnce() -> usize) -> usize {
        let Turn { thread, found, done } = turn;
        let (unclaimed, width, pace) = (offer.unclaimed.len(), offer.width, self.0.get());
        if unclaimed == 0 || thread >= width {
            return 0;
        }
        if offer.needs_all {
            // A worker that waited in another's task would leave its own to nobody. The caller has always run its own.
            return usize::from(is_own || thread == 0);
        }
        // The threads together do `width / pace` tasks while this one does one, and each has one in hand.
        let would_end_last = |left: usize| (left + width) as f32 * pace.max(LEAST_HOPE) < width as f32;
        if thread > 0 && would_end_last(unclaimed) && would_end_last(in_all_homes()) {
            return 0;
        }
        // A slow thread must expect helpers at home, though none has come yet. Once one has, all the others may.
        let (expected, parts) = match is_own && !offer.has_help {
            true => ((found as f32 * pace - done as f32) / width.div_ceil(MAX_HOMES) as f32, width.div_ceil(MAX_HOMES)),
            false => (unclaimed as f32 * pace / width as f32, width),
        };
        let equal = unclaimed.div_ceil(2 * parts);
        ((expected / 2.0) as usize + 1).clamp(equal.div_ceil(SLOWEST), equal)
    }

    /// After doing `own` of `all` the tasks of a loop.
    pub fn learn(&self, own: usize, all: usize, width: usize) {
        if all >= TELLING_TASKS {
            self.0.set(0.75 * self.0.get() + 0.25 * (own * width) as f32 / all as f32);
        }
    }
}
