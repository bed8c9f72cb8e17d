use super::*;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

const MORE_THAN_HOMES: usize = offer::MAX_HOMES + 3;

#[test]
fn every_task_runs_once_on_a_thread_within_the_width() {
    for spin in [Duration::ZERO, Duration::from_micros(100)] {
        let pool = Pool::new(PoolOptions { spin, ..PoolOptions::default() }).unwrap();
        for round in 0..if cfg!(miri) { 10 } else { 500 } {
            let (tasks, width) = (1 + round % 67, pool.grow([1, 2, 3, 4, 5, MORE_THAN_HOMES][round % 6]));
            let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
            pool.run(tasks, width, &|range, thread| {
                assert!(thread < width);
                for task in range {
                    runs[task].fetch_add(1, SeqCst);
                }
            });
            assert!(runs.iter().all(|count| count.load(SeqCst) == 1));
        }
    }
}

#[test]
fn every_item_of_a_brief_loop_runs_once_between_other_loops() {
    for spin in [Duration::ZERO, Duration::from_micros(100)] {
        let pool = Pool::new(PoolOptions { spin, ..PoolOptions::default() }).unwrap();
        for round in 0..if cfg!(miri) { 10 } else { 5000 } {
            let (count, width) = (1 + round % 67, pool.grow(3));
            let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            let tally = |items: Range<usize>, _| items.for_each(|item| _ = runs[item].fetch_add(1, SeqCst));
            if round % 4 == 3 {
                pool.run(count, width, &tally)
            } else {
                pool.run_briefly(count, 1 << 16, &tally)
            }
            assert!(runs.iter().all(|count| count.load(SeqCst) == 1));
        }
    }
}

#[test]
fn tasks_that_wait_for_each_other_get_a_thread_each() {
    let pool = Pool::new(PoolOptions { spin: Duration::ZERO, ..PoolOptions::default() }).unwrap();
    for round in 0..if cfg!(miri) { 4 } else { 200 } {
        let width = pool.grow([6, MORE_THAN_HOMES][round % 2]);
        let (barrier, passed) = (Barrier::new(width), AtomicUsize::new(0));
        pool.run_together(width, &|range, _| {
            barrier.wait();
            passed.fetch_add(range.len(), SeqCst);
        });
        assert_eq!(passed.load(SeqCst), width);
    }
}

#[test]
fn a_worker_that_never_arrives_holds_nothing_up() {
    let gate = Arc::new(Barrier::new(2));
    let worker_gate = gate.clone();
    let on_start = Box::new(move |_| {
        worker_gate.wait();
    });
    let pool = Pool::new(PoolOptions { on_start: Some(on_start), ..PoolOptions::default() }).unwrap();
    let done = AtomicUsize::new(0);
    let tally = |range: Range<usize>, _| _ = done.fetch_add(range.len(), SeqCst);
    pool.run(100, pool.grow(2), &tally);
    pool.run_briefly(100, 1, &tally);
    gate.wait();
    assert_eq!(done.load(SeqCst), 200);
}

#[test]
#[cfg_attr(miri, ignore = "it needs real time")]
fn a_slow_worker_learns_to_take_no_more_than_it_can_finish_with_the_others() {
    const TASKS: usize = 256;
    const SLOWNESS: usize = 12;
    let pool = Pool::new(PoolOptions::default()).unwrap();
    let mut slow_tasks = Vec::new();
    for _ in 0..16 {
        let done = [0, 0].map(AtomicUsize::new);
        pool.run(TASKS, pool.grow(2), &|range, thread| {
            done[thread].fetch_add(range.len(), SeqCst);
            thread::sleep(Duration::from_micros((range.len() * [1, SLOWNESS][thread] * 100) as u64));
        });
        slow_tasks.push(done[1].load(SeqCst));
    }
    // An equal first claim would be a quarter of the loop, and take three times as long as the whole on the fast thread.
    assert!(slow_tasks[12..].iter().all(|&tasks| tasks < TASKS / 6), "{slow_tasks:?}");
    // It would now pass up the last task of a loop, but not one that the other waits for.
    let barrier = Barrier::new(2);
    pool.run_together(2, &|_, _| _ = barrier.wait());
}

#[test]
fn the_pool_outlives_a_body_that_unwinds_on_the_calling_thread() {
    let pool = Pool::new(PoolOptions::default()).unwrap();
    let failing = std::panic::AssertUnwindSafe(|| {
        let has_thrown = AtomicUsize::new(0);
        pool.run(50, pool.grow(2), &|_, thread| {
            if thread == 0 {
                has_thrown.store(1, SeqCst);
                std::panic::resume_unwind(Box::new(()));
            }
            // The worker must leave a task for the caller.
            while has_thrown.load(SeqCst) == 0 {
                thread::yield_now();
            }
        })
    });
    assert!(std::panic::catch_unwind(failing).is_err());
    let done = AtomicUsize::new(0);
    pool.run(50, pool.grow(2), &|range, _| {
        done.fetch_add(range.len(), SeqCst);
    });
    assert_eq!(done.load(SeqCst), 50);
}

#[test]
fn a_brief_loop_that_unwinds_first_waits_for_its_worker() {
    let pool = Pool::new(PoolOptions { spin: Duration::from_secs(60), ..PoolOptions::default() }).unwrap();
    assert_eq!(pool.grow(2), 2);
    let (both_began, done) = (Barrier::new(2), AtomicUsize::new(0));
    let failing = std::panic::AssertUnwindSafe(|| {
        pool.run_briefly(50, 1, &|items, thread| {
            both_began.wait();
            if thread == 0 {
                std::panic::resume_unwind(Box::new(()));
            }
            thread::sleep(Duration::from_millis(20));
            done.fetch_add(items.len(), SeqCst);
        })
    });
    assert!(std::panic::catch_unwind(failing).is_err());
    assert_eq!(done.load(SeqCst), 25);
    pool.run_briefly(50, 1, &|items, _| _ = done.fetch_add(items.len(), SeqCst));
    assert_eq!(done.load(SeqCst), 75);
}
