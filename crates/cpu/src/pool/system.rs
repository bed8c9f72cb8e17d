//! What the pool needs from the system. None of it aborts for lack of memory, as `std::thread` does.

use super::threads::offer_core;
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

pub use super::threads::{Standing, Thread, cores};
pub use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
pub use std::sync::{Condvar, Mutex};

/// The standard cell, with loom's methods.
#[derive(Default)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn with<R>(&self, body: impl FnOnce(*const T) -> R) -> R {
        body(self.0.get())
    }

    pub fn with_mut<R>(&self, body: impl FnOnce(*mut T) -> R) -> R {
        body(self.0.get())
    }
}

/// Whether `ready` came true within about `limit`.
#[inline]
pub fn spin_until(limit: Duration, ready: impl Fn() -> bool) -> bool {
    // After this long, a waiting thread offers its core to others between looks.
    const SELFISH: Duration = Duration::from_micros(50);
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
            offer_core();
        }
    }
}

/// A pause between looks at something that is slow to happen.
pub fn nap() {
    thread::sleep(Duration::from_micros(100));
}

/// Starts loading memory into this core's cache. Any address will do.
#[inline]
pub fn fetch(address: usize, bytes: usize) {
    (0..bytes).step_by(64).for_each(|offset| crate::prefetch(ptr::without_provenance(address.wrapping_add(offset))));
}
