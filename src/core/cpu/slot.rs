//! Room for one boxed value, which threads take and put back.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// It takes no lock, which another thread could hold when the process forks.
pub struct Slot<T>(AtomicPtr<T>);

impl<T> Slot<T> {
    pub const fn empty() -> Slot<T> {
        Slot(AtomicPtr::new(ptr::null_mut()))
    }

    pub fn take(&self) -> Option<Box<T>> {
        let value = self.0.swap(ptr::null_mut(), AcqRel);
        // SAFETY: the pointer came from a box, and the swap made it ours.
        (!value.is_null()).then(|| unsafe { Box::from_raw(value) })
    }

    /// Gives the value back if the slot is full.
    pub fn offer(&self, value: Box<T>) -> Option<Box<T>> {
        let value = Box::into_raw(value);
        let refused = self.0.compare_exchange(ptr::null_mut(), value, AcqRel, Relaxed).err();
        // SAFETY: a pointer that was not stored is still ours.
        refused.map(|_| unsafe { Box::from_raw(value) })
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        self.take();
    }
}
