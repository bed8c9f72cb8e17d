//! Fetching the next block of weights while tiles work on this one, so that packing it need not wait for memory.

use crate::View;
use crate::matmul::kernel::Task;
use crate::simd::prefetch;

/// More at once would stall the core.
const MOST_ROWS: usize = 4;

/// The rows of a block that have not been asked for.
pub struct Upcoming {
    start: *const u8,
    stride: usize,
    bytes: usize,
    rows: usize,
    rows_per_tile: usize,
}

impl Upcoming {
    /// The columns after `block`, or if it `ends_rows`, the next band's first. They are spread over `tiles` calls.
    pub fn after(task: &Task, block: &View, ends_rows: bool, tiles: usize) -> Upcoming {
        let (stride, bytes) = (block.strides()[1], block.ty().row_bytes(block.row_len()));
        let (start, rows) = match ends_rows {
            true => (
                task.matrix().data().wrapping_add(task.rows.end.wrapping_mul(stride)),
                task.product.outputs - task.rows.end,
            ),
            false => (block.data().wrapping_add(bytes), task.rows.len()),
        };
        let rows = if block.has_dense_rows() { rows.min(task.rows.len()) } else { 0 };
        Upcoming { start, stride, bytes, rows, rows_per_tile: rows.div_ceil(tiles).min(MOST_ROWS) }
    }

    #[inline(always)]
    pub fn fetch_some(&mut self) {
        for _ in 0..self.rows_per_tile.min(self.rows) {
            (0..self.bytes).step_by(64).for_each(|at| prefetch(self.start.wrapping_add(at)));
            (self.start, self.rows) = (self.start.wrapping_add(self.stride), self.rows - 1);
        }
    }
}
