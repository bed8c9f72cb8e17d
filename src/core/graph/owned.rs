//! A context that the library makes for itself.

use super::Context;
use std::mem;
use std::ops::Deref;

/// Frees its context when dropped. Handles to what is in it must not outlive it.
pub struct OwnedContext(Context);

impl OwnedContext {
    pub fn new(size: usize, no_alloc: bool) -> Option<OwnedContext> {
        Context::with_capacity(size, no_alloc).map(OwnedContext)
    }

    /// Leaves the freeing to C.
    pub fn release(self) -> Context {
        mem::ManuallyDrop::new(self).0
    }
}

impl Deref for OwnedContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
}

impl Drop for OwnedContext {
    fn drop(&mut self) {
        // SAFETY: nothing else frees the context, and its handles end with their owner.
        unsafe { self.0.free() }
    }
}
