//! A global value that can be read when there is no memory.

use std::cell::UnsafeCell;
use std::mem;

/// On Apple's systems the standard library's mutex allocates when it is first locked, so this has the system's own.
pub struct Setting<T> {
    lock: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
}

// SAFETY: the lock guards the value.
unsafe impl<T: Send> Sync for Setting<T> {}

impl<T: Copy> Setting<T> {
    pub const fn new(value: T) -> Setting<T> {
        Setting { lock: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER), value: UnsafeCell::new(value) }
    }

    pub fn get(&'static self) -> T {
        self.locked(|value| *value)
    }

    pub fn replace(&'static self, new: T) -> T {
        self.locked(|value| mem::replace(value, new))
    }

    fn locked(&'static self, body: impl FnOnce(&mut T) -> T) -> T {
        // SAFETY: a static mutex never moves, and the value is borrowed only while it is held.
        unsafe {
            libc::pthread_mutex_lock(self.lock.get());
            let result = body(&mut *self.value.get());
            libc::pthread_mutex_unlock(self.lock.get());
            result
        }
    }
}
