//! Which items a thread's claim stands for.
//!
//! Each thread has a home, an equal part of the loop, and works through it before it helps the others. So the same rows
//! go to the same thread from op to op and from token to token, and what it wrote is still in its cache. The pool
//! decides how many items a thread takes, so a slow or absent one holds nothing up.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Further threads share homes.
const MAX_HOMES: usize = 16;

/// How many of a home's items are taken, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Taken(AtomicUsize);

pub struct Homes {
    taken: [Taken; MAX_HOMES],
    homes: usize,
    items: usize,
}

impl Homes {
    #[inline]
    pub fn new(items: usize, threads: usize) -> Homes {
        Homes { taken: Default::default(), homes: threads.min(MAX_HOMES), items }
    }

    /// Gives `body` as many items as the thread has claimed, in one run or more.
    #[inline]
    pub fn take(&self, mut wanted: usize, thread: usize, body: impl Fn(Range<usize>)) {
        let Homes { ref taken, homes, items } = *self;
        // The claims add up to `items`, so one round of the homes always finds enough.
        let mut home = thread % homes;
        while wanted > 0 {
            let start = home * items / homes + taken[home].0.fetch_add(wanted, Relaxed);
            let run = start..(start + wanted).min((home + 1) * items / homes);
            (wanted, home) = (wanted - run.len(), (home + 1) % homes);
            if !run.is_empty() {
                body(run);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;
    use crate::testing::run;

    #[test]
    fn each_item_runs_once() {
        for threads in [1, 2, 5] {
            for (count, cost) in [(0, 1), (1, 1 << 20), (7, 1), (3, 1 << 20), (1001, 100), (1001, 1 << 20)] {
                let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                let tally = |items: Range<usize>| items.for_each(|i| _ = runs[i].fetch_add(1, Relaxed));
                run(Isa::PORTABLE, threads, false, |work| work.split(count, cost, tally));
                assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{count} items on {threads} threads");
            }
        }
    }
}
