//! Waiting without the kernel's help.

use std::time::{Duration, Instant};
use std::{hint, thread};

/// After this long, a waiting thread offers its core to others between looks.
const SELFISH: Duration = Duration::from_micros(50);

/// Whether `ready` came true within about `limit`.
#[inline]
pub fn spin_until(limit: Duration, ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            hint::spin_loop();
        }
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        if waited >= limit {
            return false;
        }
        if waited >= SELFISH {
            thread::yield_now();
        }
    }
}
