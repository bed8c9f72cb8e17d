//! Weights that a later loop will read, which threads fetch while they have nothing else to do.
//!
//! Memory limits generation, and between two products the caller works alone and reads almost none.

use super::system::{self, AtomicUsize};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// For each thread. More would push the first lines out of a small second-level cache.
const MOST_BYTES: usize = 256 << 10;
/// A waiting thread looks for work after each of these.
const STEP_BYTES: usize = 1024;

/// Matrices of one size, which the loop reads in this order. Their addresses only go to prefetches, which cannot fault.
#[derive(Clone, Copy)]
pub struct Upcoming<'a> {
    pub starts: &'a [usize],
    pub bytes: usize,
}

impl Upcoming<'_> {
    /// The addresses at about which a home's tasks will begin.
    fn part(&self, home: usize, homes: usize) -> Range<usize> {
        let (count, share) = (self.starts.len(), self.bytes / homes);
        let Some(start) = self.starts.get(count * home / homes) else { return 0..0 };
        let skipped = share * (count * home % homes);
        let len = (self.bytes - skipped).min(share.saturating_mul(count)).min(MOST_BYTES);
        start + skipped..start + skipped + len
    }
}

/// A home's part, on a cache line that its claims do not use. A torn read only fetches the wrong lines.
#[derive(Default)]
#[repr(align(128))]
pub struct Notice {
    start: AtomicUsize,
    len: AtomicUsize,
}

/// Gives each of these homes its part.
pub fn announce(notices: &[Notice], upcoming: Upcoming) {
    for (home, notice) in notices.iter().enumerate() {
        let part = upcoming.part(home, notices.len());
        notice.start.store(part.start, Relaxed);
        notice.len.store(part.len(), Relaxed);
    }
}

/// How far one thread has come with its notice.
#[derive(Default)]
pub struct Fetcher {
    start: Cell<usize>,
    done: Cell<usize>,
}

impl Fetcher {
    /// Goes on until all is fetched, or the thread `has_work`.
    #[inline]
    pub fn fetch(&self, notice: &Notice, has_work: impl Fn() -> bool) {
        let (start, len) = (notice.start.load(Relaxed), notice.len.load(Relaxed));
        if self.start.replace(start) != start {
            self.done.set(0);
        }
        while self.done.get() < len && !has_work() {
            system::fetch(start.wrapping_add(self.done.replace(self.done.get() + STEP_BYTES)), STEP_BYTES);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(starts: &[usize], bytes: usize, homes: usize) -> Vec<Range<usize>> {
        (0..homes).map(|home| Upcoming { starts, bytes }.part(home, homes)).collect()
    }

    #[test]
    fn each_home_gets_the_start_of_its_own_rows() {
        assert_eq!(parts(&[1000], 600, 3), [1000..1200, 1200..1400, 1400..1600]);
        assert_eq!(parts(&[1000, 3000, 5000], 600, 2), [1000..1600, 3300..3600]);
        assert_eq!(parts(&[0], 8 * MOST_BYTES, 2), [0..MOST_BYTES, 4 * MOST_BYTES..5 * MOST_BYTES]);
        assert_eq!(parts(&[], 600, 2), [0..0, 0..0]);
    }
}
