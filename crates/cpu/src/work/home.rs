//! Loops whose items go to the same thread from one run to the next, so that what they write stays in its cache.

use super::Work;
use crate::Result;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Further threads share homes.
const MAX_HOMES: usize = 16;

/// How many of a home's items are taken, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Taken(AtomicUsize);

impl Work<'_> {
    /// As [`Work::split_with`], but each thread works through its own part of the items before it helps the others.
    ///
    /// The pool still decides how many items a thread takes, so a slow or absent one holds nothing up.
    pub fn split_from_home(
        &self,
        count: usize,
        cost: usize,
        len: usize,
        body: &(dyn Fn(Range<usize>, &mut [f32]) + Sync),
    ) -> Result {
        if count == 1 || self.threads == 1 {
            return self.split_with(count, cost, len, body);
        }
        let (homes, taken) = (self.threads.min(MAX_HOMES), <[Taken; MAX_HOMES]>::default());
        self.share_with(count, cost, len, |claim, thread, scratch| {
            // The claims add up to `count`, so one round of the homes always finds enough.
            let (mut wanted, mut home) = (claim.len(), thread % homes);
            while wanted > 0 {
                let start = home * count / homes + taken[home].0.fetch_add(wanted, Relaxed);
                let items = start..(start + wanted).min((home + 1) * count / homes);
                (wanted, home) = (wanted - items.len(), (home + 1) % homes);
                if !items.is_empty() {
                    body(items, scratch);
                }
            }
        })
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
                let tally = |items: Range<usize>, _: &mut [f32]| items.for_each(|i| _ = runs[i].fetch_add(1, Relaxed));
                run(Isa::PORTABLE, threads, false, |work| work.split_from_home(count, cost, 0, &tally)).unwrap();
                assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{count} items on {threads} threads");
            }
        }
    }
}
