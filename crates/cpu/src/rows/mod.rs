//! Reading and writing a view's rows as `f32`, whatever their type and stride.

mod convert;
mod line;
mod pass;
mod short;
mod slab;
mod stage;
mod walk;

pub use line::Line;
pub use pass::Pass;
pub use short::ShortRows;
pub use slab::{SLAB, cut, for_each_slab};
pub use stage::Stage;

use crate::{Error, Isa, Result, View};
use rggml_quant::Type;
use std::ops::Range;

/// Long rows are cut into pieces of this many elements, which is whole blocks and fits the first-level cache.
pub const PIECE: usize = 2048;
/// Plain arithmetic on floats where they lie is about this many times quicker than the pool's unit of cost. Counted in
/// full, it would be shared between threads when that takes longer than the work.
pub const STREAMING_GAIN: usize = 4;

impl View {
    /// Copies a row into `out`.
    pub fn read_row(&self, isa: Isa, index: [usize; 3], out: &mut [f32]) {
        self.line(index).read(isa, out);
    }

    /// Sets a row of a destination, which no other thread may be using.
    pub(crate) fn write_row(&self, isa: Isa, index: [usize; 3], values: &[f32]) {
        self.line(index).write(isa, values);
    }

    /// The positions of a range of rows, found by counting and not by dividing.
    #[inline]
    pub(crate) fn row_indices(&self, rows: Range<usize>) -> impl Iterator<Item = [usize; 3]> + use<> {
        let [_, row_count, plane_count, _] = self.shape();
        let mut next = if rows.is_empty() { [0; 3] } else { self.row_index(rows.start) };
        rows.map(move |_| {
            let [i1, i2, i3] = next;
            next = match (i1 + 1 < row_count, i2 + 1 < plane_count) {
                (true, _) => [i1 + 1, i2, i3],
                (false, true) => [0, i2 + 1, i3],
                (false, false) => [0, 0, i3 + 1],
            };
            [i1, i2, i3]
        })
    }

    /// The row that stands at `index` when this view is repeated to fill a larger one.
    #[inline]
    pub(crate) fn repeated_index(&self, [i1, i2, i3]: [usize; 3]) -> [usize; 3] {
        let wrap = |i: usize, len: usize| match len {
            _ if i < len => i,
            0 | 1 => 0,
            _ => i % len,
        };
        let [_, rows, planes, batches] = self.shape();
        [wrap(i1, rows), wrap(i2, planes), wrap(i3, batches)]
    }

    /// An element of a view of 32-bit or 64-bit integers.
    #[inline]
    pub(crate) fn integer(&self, [i0, i1, i2]: [usize; 3]) -> Result<i64> {
        assert!(i0 < self.row_len(), "an element outside its tensor");
        let element = self.row_ptr([i1, i2, 0]).wrapping_add(i0 * self.strides()[0]);
        match self.ty() {
            // SAFETY: the element lies in the view.
            Type::I32 => Ok(unsafe { element.cast::<i32>().read_unaligned() }.into()),
            // SAFETY: as above.
            Type::I64 => Ok(unsafe { element.cast::<i64>().read_unaligned() }),
            _ => Err(Error::Unsupported("indices must be i32 or i64")),
        }
    }

    /// An element that picks one of `len` things, or with -1 nothing.
    #[inline]
    pub(crate) fn optional_choice(&self, position: [usize; 3], len: usize) -> Result<Option<usize>> {
        if self.integer(position)? == -1 { Ok(None) } else { self.choice(position, len).map(Some) }
    }

    /// An element that picks one of `len` things.
    #[inline]
    pub(crate) fn choice(&self, position: [usize; 3], len: usize) -> Result<usize> {
        let index = self.integer(position)?;
        usize::try_from(index).ok().filter(|&index| index < len).ok_or(Error::IndexOutOfRange { index, len })
    }
}
