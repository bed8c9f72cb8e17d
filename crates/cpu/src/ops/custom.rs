//! The caller's own ops.

use crate::Result;
use crate::work::Work;
use std::ptr;

/// A function that is called once on each of several threads, and shares out its work by itself.
#[derive(Clone, Copy, Debug)]
pub struct Custom {
    function: unsafe fn(context: *mut (), index: usize, count: usize),
    context: usize,
    max_threads: usize,
}

impl Custom {
    /// # Safety
    /// While a graph with this op runs, any threads may call `function` with `context`, all at once.
    pub unsafe fn new(function: unsafe fn(*mut (), usize, usize), context: *mut (), max_threads: usize) -> Custom {
        Custom { function, context: context.expose_provenance(), max_threads }
    }

    pub(super) fn run(self, work: &Work) -> Result {
        // SAFETY: the promise made to `new`.
        let call =
            |index, count| unsafe { (self.function)(ptr::with_exposed_provenance_mut(self.context), index, count) };
        work.on_each_thread(self.max_threads, call);
        Ok(())
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Custom) -> bool {
        ptr::fn_addr_eq(self.function, other.function)
            && (self.context, self.max_threads) == (other.context, other.max_threads)
    }
}
