//! A global value that can be read when there is no memory.

use crate::core::system::Lock;
use std::cell::UnsafeCell;
use std::mem;

pub struct Setting<T> {
    lock: Lock,
    value: UnsafeCell<T>,
}

// SAFETY: the lock guards the value.
unsafe impl<T: Send> Sync for Setting<T> {}

impl<T: Copy> Setting<T> {
    pub const fn new(value: T) -> Setting<T> {
        Setting { lock: Lock::new(), value: UnsafeCell::new(value) }
    }

    pub fn get(&'static self) -> T {
        self.locked(|value| *value)
    }

    pub fn replace(&'static self, new: T) -> T {
        self.locked(|value| mem::replace(value, new))
    }

    fn locked(&'static self, body: impl FnOnce(&mut T) -> T) -> T {
        // SAFETY: the value is borrowed only while the lock is held.
        self.lock.hold(|| body(unsafe { &mut *self.value.get() }))
    }
}
