//! How much a thread claims at once.
//!
//! A little core that took a big core's share would keep the others waiting for it. So each thread remembers what part
//! of recent loops it got through.

use std::cell::Cell;

/// Shorter loops say little about a thread's speed.
const TELLING_TASKS: usize = 16;
/// The smallest claim, in parts of an equal one.
const SLOWEST: usize = 16;

/// A moving average of a thread's part of each loop.
pub struct Pace(Cell<f32>);

impl Default for Pace {
    fn default() -> Pace {
        Pace(Cell::new(0.5))
    }
}

impl Pace {
    /// Half of what the thread can expect to do of the tasks that are left, and never more than half an equal share.
    pub fn claim(&self, unclaimed: usize, width: usize) -> usize {
        let equal = unclaimed.div_ceil(2 * width);
        ((unclaimed as f32 * self.0.get() / 2.0) as usize + 1).clamp(equal.div_ceil(SLOWEST), equal)
    }

    pub fn learn(&self, own: usize, all: usize) {
        if all >= TELLING_TASKS {
            self.0.set(0.75 * self.0.get() + 0.25 * own as f32 / all as f32);
        }
    }
}
