//! Starting, waking and ending the workers.

use super::board::{Board, Body};
use super::pace::Pace;
use super::system::{self, AtomicBool, Condvar, Mutex, Thread, fence};
use rggml_fallible::{Allocated, Arc, try_arc};
use std::cell::RefCell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

pub struct PoolOptions {
    /// How long a worker looks for more work before it sleeps.
    pub spin: Duration,
    /// The cores that the workers may use, if they are not the calling thread's.
    pub cores: Option<usize>,
    /// Runs on each new worker, with its number from 1, to set its affinity and priority.
    pub on_start: Option<Box<dyn Fn(usize) + Send + Sync>>,
}

impl Default for PoolOptions {
    fn default() -> PoolOptions {
        // Long enough to span the gap between two tokens, and too short to show in a battery.
        PoolOptions { spin: Duration::from_millis(1), cores: None, on_start: None }
    }
}

pub struct Pool {
    shared: Arc<Shared>,
    /// The calling thread's.
    pace: Pace,
    workers: RefCell<Vec<(Thread, Arc<Bed>)>>,
}

struct Shared {
    board: Board,
    options: PoolOptions,
}

impl Pool {
    pub const MAX_TASKS: usize = 1 << 24;

    /// Starts no thread until one is needed.
    pub fn new(options: PoolOptions) -> Allocated<Pool> {
        let shared = try_arc(Shared { board: Board::default(), options })?;
        Ok(Pool { shared, pace: Pace::default(), workers: RefCell::default() })
    }

    pub fn cores(&self) -> usize {
        self.shared.options.cores.or_else(system::cores).unwrap_or(usize::MAX)
    }

    /// Makes sure of `threads` threads, the caller's included. Returns fewer if the system refuses more.
    pub fn grow(&self, threads: usize) -> usize {
        let mut workers = self.workers.borrow_mut();
        while workers.len() + 1 < threads && workers.try_reserve(1).is_ok() {
            let Ok(bed) = try_arc(Bed::default()) else { break };
            let (shared, number, its_bed) = (self.shared.clone(), workers.len() + 1, bed.clone());
            let Some(thread) = Thread::spawn(move || serve(&shared, number, &its_bed)) else { break };
            workers.push((thread, bed));
        }
        threads.min(workers.len() + 1)
    }

    /// Covers `0..tasks` with calls of `body(range, thread)`, on threads numbered below `width`.
    pub fn run(&self, tasks: usize, width: usize, body: Body) {
        self.shared.board.run(tasks, width, body, &self.pace, || self.wake(width.min(tasks) - 1));
    }

    /// Tells the first workers that the board has changed.
    fn wake(&self, count: usize) {
        fence(SeqCst);
        self.workers.borrow().iter().take(count).for_each(|(_, bed)| bed.wake());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.board.close();
        self.wake(usize::MAX);
        self.workers.take().into_iter().for_each(|(thread, _)| thread.join());
    }
}

fn serve(Shared { board, options }: &Shared, number: usize, bed: &Bed) {
    if let Some(on_start) = &options.on_start {
        on_start(number);
    }
    let pace = Pace::default();
    while !board.is_closed() {
        board.help(number, &pace);
        if !system::spin_until(options.spin, || board.wants(number)) {
            bed.sleep_unless(|| board.wants(number));
        }
    }
}

/// Where one worker sleeps.
#[derive(Default)]
struct Bed {
    is_taken: AtomicBool,
    lock: Mutex<()>,
    bell: Condvar,
}

impl Bed {
    fn sleep_unless(&self, is_wanted: impl Fn() -> bool) {
        let Ok(guard) = self.lock.lock() else { return };
        self.is_taken.store(true, Relaxed);
        // With the poster's fence, this makes one of us see what the other wrote.
        fence(SeqCst);
        if !is_wanted() {
            drop(self.bell.wait(guard));
        }
        self.is_taken.store(false, Relaxed);
    }

    fn wake(&self) {
        if self.is_taken.load(Relaxed) {
            // The worker holds the lock until it can hear the bell.
            let guard = self.lock.lock();
            self.is_taken.store(false, Relaxed);
            drop(guard);
            self.bell.notify_one();
        }
    }
}
