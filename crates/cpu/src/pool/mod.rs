//! Threads that stay alive between graphs.
//!
//! The calling thread posts a loop and works on it too. It waits for the loop's tasks, never for a thread, so a worker
//! that is asleep, slow or descheduled holds up nothing that it has not begun.

mod board;
mod pace;
#[cfg(test)]
mod tests;
mod wait;

use board::{Board, Body};
use pace::Pace;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

#[derive(Clone)]
pub struct PoolOptions {
    /// How long a worker looks for more work before it sleeps.
    pub spin: Duration,
    /// The cores that the workers may use, if they are not the calling thread's.
    pub cores: Option<usize>,
    /// Runs on each new worker, with its number from 1, to set its affinity and priority.
    pub on_start: Option<Arc<dyn Fn(usize) + Send + Sync>>,
}

impl Default for PoolOptions {
    fn default() -> PoolOptions {
        // Long enough to span the gap between two tokens, and too short to show in a battery.
        PoolOptions { spin: Duration::from_millis(1), cores: None, on_start: None }
    }
}

pub struct Pool {
    options: PoolOptions,
    cores: usize,
    board: Arc<Board>,
    /// The calling thread's.
    pace: Pace,
    workers: RefCell<Vec<Worker>>,
}

struct Worker {
    thread: JoinHandle<()>,
    asleep: Arc<AtomicBool>,
}

impl Default for Pool {
    fn default() -> Pool {
        Pool::new(PoolOptions::default())
    }
}

impl Pool {
    pub const MAX_TASKS: usize = 1 << 24;

    /// Starts no thread until one is needed.
    pub fn new(options: PoolOptions) -> Pool {
        let cores = options.cores.unwrap_or_else(|| thread::available_parallelism().map_or(usize::MAX, usize::from));
        Pool { options, cores: cores.max(1), board: Arc::default(), pace: Pace::default(), workers: RefCell::default() }
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    /// Makes sure of `threads` threads, the caller's included. Returns fewer if the system refuses more.
    pub fn grow(&self, threads: usize) -> usize {
        let mut workers = self.workers.borrow_mut();
        while workers.len() + 1 < threads {
            let number = workers.len() + 1;
            let asleep = Arc::new(AtomicBool::new(false));
            let (board, options, flag) = (self.board.clone(), self.options.clone(), asleep.clone());
            let builder = thread::Builder::new().name(format!("rggml-{number}"));
            let Ok(thread) = builder.spawn(move || serve(&board, number, &options, &flag)) else { break };
            workers.push(Worker { thread, asleep });
        }
        threads.min(workers.len() + 1)
    }

    /// Covers `0..tasks` with calls of `body(range, thread)`, on threads numbered below `width`.
    pub fn run(&self, tasks: usize, width: usize, body: Body) {
        self.board.run(tasks, width, body, &self.pace, || {
            for worker in self.workers.borrow().iter().take(width.min(tasks) - 1) {
                if worker.asleep.load(SeqCst) && worker.asleep.swap(false, SeqCst) {
                    worker.thread.thread().unpark();
                }
            }
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.board.close();
        for worker in self.workers.take() {
            worker.thread.thread().unpark();
            // A worker that panics aborts the process, so there is no error to report.
            let _ = worker.thread.join();
        }
    }
}

fn serve(board: &Board, number: usize, options: &PoolOptions, asleep: &AtomicBool) {
    // A task that unwinds is never finished, and the calling thread would wait for ever.
    struct AbortOnUnwind;
    impl Drop for AbortOnUnwind {
        fn drop(&mut self) {
            std::process::abort();
        }
    }
    let guard = AbortOnUnwind;
    if let Some(on_start) = &options.on_start {
        on_start(number);
    }
    let pace = Pace::default();
    while !board.is_closed() {
        board.help(number, &pace);
        if !wait::spin_until(options.spin, || board.wants(number)) {
            // The poster reads this flag after it posts, so one of us sees the other.
            asleep.store(true, SeqCst);
            if !board.wants(number) {
                thread::park();
            }
            asleep.store(false, SeqCst);
        }
    }
    std::mem::forget(guard);
}
