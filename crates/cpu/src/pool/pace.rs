//! How much a thread claims at once.
//!
//! A little core that took a big core's share would keep the others waiting for it, and near the end of a loop so would
//! a single task. So each thread remembers what part of recent loops it got through.

use std::cell::Cell;

/// Shorter loops say little about a thread's speed.
const TELLING_TASKS: usize = 16;
/// The smallest claim, in parts of an equal one.
const SLOWEST: usize = 16;
/// However slow it was, a thread joins a loop of a few tasks for each thread, and so finds out when it has got faster.
const LEAST_HOPE: f32 = 0.25;

/// What is left of a loop.
#[derive(Clone, Copy)]
pub struct Offer {
    pub unclaimed: usize,
    /// How many threads may take part.
    pub width: usize,
    /// The tasks may wait for each other, so no thread passes one up.
    pub needs_all: bool,
}

/// A moving average of a thread's part of each loop, where 1 is an equal part.
pub struct Pace(Cell<f32>);

impl Default for Pace {
    fn default() -> Pace {
        Pace(Cell::new(1.0))
    }
}

impl Pace {
    /// Half of what the thread can expect to do of the tasks that are left, and never more than half an equal share.
    ///
    /// It is 0 for a worker whose one task would hold up the rest. The caller, thread 0, sees to whatever is left.
    #[inline]
    pub fn claim(&self, Offer { unclaimed, width, needs_all }: Offer, thread: usize) -> usize {
        if unclaimed == 0 || thread >= width {
            return 0;
        }
        // The threads together do `width / pace` tasks while this one does one, and each has one in hand.
        let would_end_last = (unclaimed + width) as f32 * self.0.get().max(LEAST_HOPE) < width as f32;
        if would_end_last && thread > 0 && !needs_all {
            return 0;
        }
        let equal = unclaimed.div_ceil(2 * width);
        ((unclaimed as f32 * self.0.get() / (2 * width) as f32) as usize + 1).clamp(equal.div_ceil(SLOWEST), equal)
    }

    /// After doing `own` of `all` the tasks of a loop.
    pub fn learn(&self, own: usize, all: usize, width: usize) {
        if all >= TELLING_TASKS {
            self.0.set(0.75 * self.0.get() + 0.25 * (own * width) as f32 / all as f32);
        }
    }
}
