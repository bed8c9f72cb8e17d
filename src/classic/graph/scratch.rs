//! Memory of the caller's, from which a context takes its tensors' data.

use crate::abi::ggml_scratch;
use crate::report::log;
use std::cell::Cell;

#[derive(Default)]
pub struct Scratch(Cell<ggml_scratch>);

impl Scratch {
    pub fn is_set(&self) -> bool {
        !self.0.get().data.is_null()
    }

    /// Gives how far the memory before was used.
    pub fn replace(&self, scratch: ggml_scratch) -> usize {
        let before = self.0.replace(scratch);
        if before.data.is_null() { 0 } else { before.offs }
    }

    pub fn take(&self, len: usize) -> Option<*mut u8> {
        let scratch @ ggml_scratch { offs, size, data } = self.0.get();
        let Some(end) = offs.checked_add(len).filter(|&end| end <= size) else {
            log!(Warn, "a scratch buffer of {size} bytes has used {offs}, and has no room for {len} more");
            return None;
        };
        self.0.set(ggml_scratch { offs: end, ..scratch });
        Some(data.cast::<u8>().wrapping_add(offs))
    }
}
