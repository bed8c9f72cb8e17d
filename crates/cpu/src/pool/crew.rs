//! Starting, waking and ending the workers that share a board.

use super::board::{Board, Body};
use super::errand::{Errand, Lead, RUNNER};
use super::offer::Loop;
use super::pace::Pace;
use super::system::{self, AtomicBool, Condvar, Mutex, Thread, fence};
use super::upcoming::{Fetcher, Upcoming};
use super::workers::PoolOptions;
use rggml_fallible::{Allocated, Arc, try_arc};
use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub struct Crew {
    board: Arc<Board>,
    /// The calling thread's.
    own: (Pace, Fetcher),
    lead: Lead,
    serial: Cell<u8>,
    workers: Vec<(Thread, Arc<Bed>)>,
}

impl Crew {
    pub fn new() -> Allocated<Crew> {
        Ok(Crew {
            board: try_arc(Board::default())?,
            own: Default::default(),
            lead: Lead::default(),
            serial: Cell::new(0),
            workers: Vec::new(),
        })
    }

    /// Makes sure of `threads` threads, the caller's included. Returns fewer if the system refuses more.
    pub fn grow(&mut self, threads: usize, options: &Arc<PoolOptions>) -> usize {
        while self.workers.len() + 1 < threads && self.workers.try_reserve(1).is_ok() {
            let Ok(bed) = try_arc(Bed::default()) else { break };
            let (board, options, its_bed) = (self.board.clone(), options.clone(), bed.clone());
            let number = self.workers.len() + 1;
            let Some(thread) = Thread::spawn(move || serve(&board, &options, number, &its_bed)) else { break };
            self.workers.push((thread, bed));
        }
        threads.min(self.workers.len() + 1)
    }

    pub fn run(&self, work: Loop, body: Body) {
        self.serial.set(self.serial.get().wrapping_add(1));
        self.board.run(work, self.serial.get(), body, &self.own, || self.wake(work.width.min(work.tasks) - 1));
    }

    /// There must be a worker.
    #[inline]
    pub fn run_briefly(&self, count: usize, cost: usize, body: Body) {
        match self.lead.workers_part(count, cost) {
            0 => body(0..count, 0),
            // Without the fence, a worker that is just falling asleep may miss this. The caller then does its part.
            part => {
                self.lead.learn(self.board.errand.run(count - part, count, body, || self.workers[RUNNER - 1].1.wake()))
            }
        }
    }

    pub fn announce(&self, width: usize, upcoming: Upcoming) {
        self.board.announce(width, upcoming);
    }

    /// Tells the first workers that the board has changed.
    fn wake(&self, count: usize) {
        fence(SeqCst);
        self.workers.iter().take(count).for_each(|(_, bed)| bed.wake());
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.close();
        self.wake(usize::MAX);
        self.workers.drain(..).for_each(|(thread, _)| thread.join());
    }
}

fn serve(board: &Board, options: &PoolOptions, number: usize, bed: &Bed) {
    if let Some(on_start) = &options.on_start {
        on_start(number);
    }
    let (pace, fetcher) = (Pace::default(), Fetcher::default());
    let errand = (number == RUNNER).then_some(&board.errand);
    let is_wanted = || errand.is_some_and(Errand::is_posted) || board.wants(number, &pace);
    while !board.is_closed() {
        errand.inspect(|errand| errand.take());
        board.help(number, &pace);
        board.fetch_ahead(number, &fetcher, is_wanted);
        if !system::spin_until(options.spin, is_wanted) {
            bed.sleep_unless(is_wanted);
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
