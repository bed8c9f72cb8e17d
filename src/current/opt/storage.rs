//! Tensors that outlast any one graph.

use crate::core::graph::{Context, OwnedContext, TENSOR_OVERHEAD};
use crate::current::alloc::allocate_tensors;
use crate::current::buffer::{BufferType, OwnedBuffer};

/// Keeps some tensors and their data alive.
pub struct Storage {
    _buffer: OwnedBuffer,
    _context: OwnedContext,
}

impl Storage {
    /// Gives data to the tensors that `make` makes, which are 1 to `count`. `None` if there is no memory.
    pub fn new<T>(kind: BufferType, count: usize, make: impl FnOnce(Context) -> Option<T>) -> Option<(Storage, T)> {
        let context = OwnedContext::new(count.checked_mul(TENSOR_OVERHEAD)?, true)?;
        let made = make(*context)?;
        let buffer = allocate_tensors(context.tensors(), kind)?;
        Some((Storage { _buffer: buffer, _context: context }, made))
    }
}
