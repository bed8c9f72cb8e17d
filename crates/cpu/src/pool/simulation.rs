//! Big and little cores on a simulated clock, each claiming with its own [`Pace`].

use super::offer::{Loop, Offer, home_of, round};
use super::pace::{Pace, Turn};

/// The tasks in each loop of one layer of a 1B Llama on NEON, for a generated token: Q, K, V, attention, its output, and
/// the three products of the feed-forward network, of which the last has fewer and longer rows.
const LAYER: [usize; 8] = [128, 32, 32, 8, 128, 512, 512, 256];

struct Cores {
    /// The time that each takes for a task. The first is the calling thread.
    times: Vec<f64>,
    paces: Vec<Pace>,
}

impl Cores {
    fn new(fast: usize, slow: usize, slowness: f64) -> Cores {
        let times = [vec![1.0; fast], vec![slowness; slow]].concat();
        Cores { paces: times.iter().map(|_| Pace::default()).collect(), times }
    }

    /// The time until a loop's last task ends.
    fn run(&self, tasks: usize) -> f64 {
        let width = self.times.len();
        let (mut homes, mut done) = (Vec::from_iter(Loop { tasks, width, needs_all: false }.deal(0)), vec![0; width]);
        let found = Vec::from_iter(homes.iter().map(|offer| offer.unclaimed.len()));
        let mut rounds = Vec::from_iter((0..width).map(|thread| round(thread, width).peekable()));
        let unclaimed = |homes: &[Offer]| homes.iter().map(|offer| offer.unclaimed.len()).sum::<usize>();
        // Slow cores win every tie, which is the worst case, but for the caller, who sees the loop first.
        let mut willing = Vec::from_iter([0].into_iter().chain((1..width.min(tasks)).rev()));
        let free_at = |done: &[usize], thread: usize| done[thread] as f64 * self.times[thread];
        while let Some(&thread) = willing.iter().min_by(|&&a, &&b| free_at(&done, a).total_cmp(&free_at(&done, b))) {
            let Some(&home) = rounds[thread].peek() else {
                willing.retain(|&other| other != thread);
                continue;
            };
            let (is_own, turn) = (home == home_of(thread), Turn { thread, found: found[thread], done: done[thread] });
            match self.paces[thread].claim(&homes[home], turn, is_own, || unclaimed(&homes)) {
                0 => _ = rounds[thread].next(),
                count => done[thread] += homes[home].take(count, is_own).len(),
            }
        }
        assert_eq!(unclaimed(&homes), 0);
        for (pace, &own) in self.paces.iter().zip(&done).filter(|&(_, &own)| own > 0) {
            pace.learn(own, tasks, width);
        }
        (0..width).map(|thread| free_at(&done, thread)).fold(0.0, f64::max)
    }

    /// The part of their summed speed that they reach in a model of 16 layers.
    fn efficiency(&self) -> f64 {
        let loops = LAYER.repeat(16);
        let time: f64 = loops.iter().map(|&tasks| self.run(tasks)).sum();
        loops.iter().sum::<usize>() as f64 / time / self.times.iter().map(|time| time.recip()).sum::<f64>()
    }
}

const SLOWNESSES: [f64; 7] = [1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0];

#[test]
fn two_fast_and_six_slow_cores_reach_nine_tenths_of_their_summed_speed() {
    for slowness in SLOWNESSES {
        let efficiency = Cores::new(2, 6, slowness).efficiency();
        assert!(efficiency >= 0.9, "{efficiency} with cores that are {slowness} times slower");
    }
}

#[test]
fn no_loop_takes_longer_than_on_the_fast_cores_alone() {
    // With just two tasks, a core that is nearly fast cannot tell that a fast one is about to take the second.
    for (slowness, tasks) in SLOWNESSES.into_iter().flat_map(|slowness| (3..100).map(move |tasks| (slowness, tasks))) {
        let all = Cores::new(2, 6, slowness);
        all.efficiency();
        let (time, alone) = (all.run(tasks), Cores::new(2, 0, slowness).run(tasks));
        assert!(time <= alone, "{tasks} tasks take {time}, not {alone}, with cores that are {slowness} times slower");
    }
}

#[test]
fn a_thread_that_moves_to_a_fast_core_takes_its_part_again() {
    let mut cores = Cores::new(2, 6, 100.0);
    cores.efficiency();
    cores.times.fill(1.0);
    let times = [48; 16].map(|tasks| cores.run(tasks));
    assert_eq!(times.last(), Some(&6.0), "{times:?}");
}
