//! The pool's own source, on loom's model of threads and weak memory.

#[path = "../src/pool/board.rs"]
mod board;
#[path = "../src/pool/crew.rs"]
mod crew;
#[path = "../src/pool/errand.rs"]
mod errand;
#[path = "../src/pool/offer.rs"]
mod offer;
#[path = "../src/pool/pace.rs"]
mod pace;
#[allow(dead_code)]
#[path = "../src/pool/upcoming.rs"]
mod upcoming;
#[allow(dead_code)]
#[path = "../src/pool/workers.rs"]
mod workers;

mod system {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
    pub use loom::sync::{Condvar, Mutex};
    pub use loom::thread::yield_now as nap;

    pub struct Thread(loom::thread::JoinHandle<()>);

    impl Thread {
        pub fn spawn(body: impl FnOnce() + Send + 'static) -> Option<Thread> {
            Some(Thread(loom::thread::spawn(body)))
        }

        pub fn join(self) {
            self.0.join().unwrap();
        }
    }

    #[derive(PartialEq)]
    pub struct Standing;

    impl Standing {
        pub fn of_this_thread() -> Standing {
            Standing
        }
    }

    pub fn cores() -> Option<usize> {
        None
    }

    pub fn fetch(_address: usize, _bytes: usize) {}

    /// Every look but the last has no effect.
    pub fn spin_until(_limit: std::time::Duration, ready: impl Fn() -> bool) -> bool {
        ready()
    }
}

use loom::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use workers::{Pool, PoolOptions};

/// Plain memory: loom fails the test if two accesses to it race.
#[derive(Default)]
struct Counter(Cell<usize>);

// SAFETY: that is what the tests check.
unsafe impl Sync for Counter {}

/// Each further preemption costs many times more. `LOOM_MAX_PREEMPTIONS` overrides these.
fn model(preemptions: usize, test: fn(Pool)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || test(Pool::new(PoolOptions::default()).unwrap()));
}

/// Runs a loop at each width over the same memory, with a new body each time.
fn count(pool: &Pool, widths: &[usize]) {
    let counters: [Counter; 2] = Default::default();
    for (round, &width) in widths.iter().enumerate() {
        pool.run(counters.len(), pool.grow(width), &|tasks, thread| {
            assert!(thread < width);
            counters[tasks].iter().for_each(|counter| assert_eq!(counter.0.replace(round + 1), round));
        });
        assert!(counters.iter().all(|counter| counter.0.get() == round + 1));
    }
}

#[test]
fn each_task_runs_once_and_sees_the_loop_before() {
    model(1, |pool| count(&pool, &[2, 2]));
}

#[test]
fn the_width_may_change_between_loops() {
    model(0, |pool| count(&pool, &[3, 2]));
}

#[test]
fn each_item_of_an_errand_runs_once_and_sees_the_loop_before() {
    model(2, |pool| {
        let counters: [Counter; 2] = Default::default();
        pool.grow(2);
        for round in 0..2 {
            pool.run_briefly(counters.len(), 1 << 16, &|items, _| {
                counters[items].iter().for_each(|counter| assert_eq!(counter.0.replace(round + 1), round));
            });
            assert!(counters.iter().all(|counter| counter.0.get() == round + 1));
        }
    });
}

#[test]
fn a_sleeping_worker_wakes_for_tasks_that_wait_for_each_other() {
    model(2, |pool| {
        for _ in 0..2 {
            let (arrived, all) = (system::Mutex::new(0), system::Condvar::new());
            let passed = std::sync::atomic::AtomicUsize::new(0);
            pool.run_together(pool.grow(2), &|tasks, _| {
                let mut arrived = arrived.lock().unwrap();
                *arrived += 1;
                all.notify_all();
                while *arrived < 2 {
                    arrived = all.wait(arrived).unwrap();
                }
                passed.fetch_add(tasks.len(), SeqCst);
            });
            assert_eq!(passed.into_inner(), 2);
        }
    });
}
