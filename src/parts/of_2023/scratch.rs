//! Memory of the caller's, from which a context takes its tensors' data.

use crate::core::report::log;
use crate::front::abi::ggml_scratch;
use rggml_fallible::{Allocated, NoMemory};
use std::cell::Cell;

#[derive(Default)]
pub struct Scratch(Cell<ggml_scratch>);

impl Scratch {
    /// Gives how far the memory before was used.
    ///
    /// # Safety
    /// The memory has the stated size, and outlives the tensors that take from it.
    pub unsafe fn replace(&self, scratch: ggml_scratch) -> usize {
        let before = self.0.replace(scratch);
        if before.data.is_null() { 0 } else { before.offs }
    }

    /// `None` if there is no scratch memory.
    pub fn take(&self, len: usize) -> Option<Allocated<*mut u8>> {
        let scratch @ ggml_scratch { offs, size, data } = Some(self.0.get()).filter(|it| !it.data.is_null())?;
        let Some(end) = offs.checked_add(len).filter(|&end| end <= size) else {
            log!(Warn, "a scratch buffer of {size} bytes has used {offs}, and has no room for {len} more");
            return Some(Err(NoMemory));
        };
        self.0.set(ggml_scratch { offs: end, ..scratch });
        Some(Ok(data.cast::<u8>().wrapping_add(offs)))
    }
}
