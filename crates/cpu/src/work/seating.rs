//! How many threads use a matrix unit, which a cluster of cores shares, while the rest go on with their own vector units.
//!
//! A second thread on the unit fills the first one's pauses, but gives up its own core's pace. Which is better depends on
//! the chip, on its heat and on other apps, so it is measured:
//!
//! ```text
//! now and then:  time a loop
//!                run the next loop of that shape with one seat more, or one fewer
//!                if that was faster, keep it;  if not, wait twice as long, and then try the other way
//! ```
//!
//! Both ways give the same bits, so no result depends on this.

use std::time::Duration;

/// Loops between trials.
const LEAST_WAIT: u32 = 4;
const MOST_WAIT: u32 = 1024;
/// Loops after which a timed shape is taken not to come again.
const EXPIRY: u32 = 64;
/// A trial wins only if it takes less than this part of the time.
const MARGIN: f32 = 0.97;

/// The kinds of loop, which gain unequally from the unit.
#[derive(Clone, Copy)]
pub enum Job {
    Bytes,
    Floats,
    Attention,
}

pub type Seatings = [Seating; 3];

/// Loops of one shape take the same time.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub threads: usize,
    pub sizes: [usize; 3],
}

pub struct Seating {
    seats: usize,
    tries_more: bool,
    wait: u32,
    loops_left: u32,
    timed: Option<(Shape, Duration)>,
}

impl Default for Seating {
    /// The first loops are slow for other reasons, such as page faults.
    fn default() -> Seating {
        Seating { seats: 1, tries_more: true, wait: LEAST_WAIT, loops_left: 2 * LEAST_WAIT, timed: None }
    }
}

impl Seating {
    pub fn seats(&self, shape: Shape) -> usize {
        let seats = self.seats.min(shape.threads);
        match self.time_to_beat(shape) {
            None => seats,
            Some(_) if seats == 0 || (self.tries_more && seats < shape.threads) => seats + 1,
            Some(_) => seats - 1,
        }
    }

    /// Takes the time of a loop that had [`Seating::seats`].
    pub fn record(&mut self, shape: Shape, time: Duration) {
        if let Some(usual) = self.time_to_beat(shape) {
            let (tried, has_won) = (self.seats(shape), time < usual.mul_f32(MARGIN));
            self.tries_more = (tried > self.seats) == has_won;
            (self.seats, self.wait) =
                if has_won { (tried, LEAST_WAIT) } else { (self.seats, MOST_WAIT.min(2 * self.wait)) };
            (self.timed, self.loops_left) = (None, self.wait);
        } else if self.loops_left > 0 {
            self.loops_left -= 1;
        } else {
            (self.timed, self.loops_left) = (Some((shape, time)), EXPIRY);
        }
    }

    fn time_to_beat(&self, shape: Shape) -> Option<Duration> {
        self.timed.filter(|timed| timed.0 == shape).map(|timed| timed.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    /// The pace of 3,000 loops of three sizes, as a part of the best that any number of seats gives.
    ///
    /// A core's pace is 1. The first threads on the unit add `gains` each, and times vary by 5% either way.
    fn efficiency(seating: &mut Seating, threads: usize, gains: &[f32]) -> f32 {
        let pace = |seats: usize| (threads - seats) as f32 + gains.iter().take(seats).sum::<f32>();
        let (mut random, mut work, mut time) = (Random(1), 0.0, 0.0);
        for size in [4, 1, 1, 4, 16, 16].into_iter().cycle().take(3000) {
            let shape = Shape { threads, sizes: [size; 3] };
            let seconds = size as f32 / pace(seating.seats(shape));
            seating.record(shape, Duration::from_secs_f32(seconds * (1.0 + 0.05 * random.float())));
            (work, time) = (work + size as f32, time + seconds);
        }
        work / time / (0..=threads).map(pace).fold(0.0, f32::max)
    }

    #[test]
    fn the_best_number_of_seats_is_found() {
        let units: [(&str, &[f32]); 5] = [
            ("fast", &[4.0]),
            ("fast, with pauses", &[4.0, 2.0]),
            ("one for each core", &[3.0; 8]),
            ("as fast as a core", &[1.0]),
            ("slow", &[0.25]),
        ];
        for (unit, gains) in units {
            for threads in [1, 2, 4, 6] {
                let found = efficiency(&mut Seating::default(), threads, gains);
                assert!(found > 0.95, "{unit}, {threads} threads: {found}");
            }
        }
    }

    #[test]
    fn a_unit_that_slows_down_is_left_and_taken_up_again() {
        let mut seating = Seating::default();
        for (gain, seats) in [(4.0, 1), (0.25, 0), (4.0, 1)] {
            efficiency(&mut seating, 2, &[gain]);
            assert_eq!(seating.seats, seats, "at {gain} times a core's pace");
        }
    }
}
