//! A tensor's memory, as kernels see it.

use rggml_quant::Type;
use std::ops::Range;

/// A typed, strided window on memory that the caller owns.
///
/// Views alias freely, since an in-place op reads and writes the same bytes. So a view lends no lasting reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    data: *mut u8,
    ty: Type,
    shape: [usize; 4],
    strides: [usize; 4],
}

// SAFETY: `new`'s caller gives the memory to the graph, and kernels give each thread its own part to write.
unsafe impl Send for View {}
// SAFETY: as above.
unsafe impl Sync for View {}

impl View {
    /// `shape` counts elements, innermost first. `strides` are in bytes, and the first steps from block to block.
    ///
    /// # Safety
    /// While a graph with this view runs, every element is readable, writable too if the view is a destination,
    /// and touched by nothing but that graph.
    #[inline]
    pub unsafe fn new(data: *mut u8, ty: Type, shape: [usize; 4], strides: [usize; 4]) -> View {
        View { data, ty, shape, strides }
    }

    /// A view with no gaps.
    ///
    /// # Safety
    /// As for [`View::new`].
    #[inline]
    pub unsafe fn contiguous(data: *mut u8, ty: Type, shape: [usize; 4]) -> View {
        let row = ty.row_bytes(shape[0]);
        View { data, ty, shape, strides: [ty.block_bytes(), row, row * shape[1], row * shape[1] * shape[2]] }
    }

    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.data
    }

    #[inline]
    pub fn ty(&self) -> Type {
        self.ty
    }

    #[inline]
    pub fn shape(&self) -> [usize; 4] {
        self.shape
    }

    #[inline]
    pub fn strides(&self) -> [usize; 4] {
        self.strides
    }

    #[inline]
    pub fn row_len(&self) -> usize {
        self.shape[0]
    }

    #[inline]
    pub fn row_count(&self) -> usize {
        self.shape[1] * self.shape[2] * self.shape[3]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        let [len, rows, planes, batches] = self.shape;
        len == 0 || rows == 0 || planes == 0 || batches == 0
    }

    /// Whether the elements of a row follow each other with no gap.
    #[inline]
    pub fn has_dense_rows(&self) -> bool {
        self.strides[0] == self.ty.block_bytes() || self.shape[0] <= self.ty.block_len()
    }

    /// The position in the outer three dimensions of the `row`th row.
    #[inline]
    pub fn row_index(&self, row: usize) -> [usize; 3] {
        let [_, rows, planes, _] = self.shape;
        if row < rows { [row, 0, 0] } else { [row % rows, row / rows % planes, row / rows / planes] }
    }

    /// Where a row starts.
    #[inline]
    pub fn row_ptr(&self, [i1, i2, i3]: [usize; 3]) -> *mut u8 {
        assert!(i1 < self.shape[1] && i2 < self.shape[2] && i3 < self.shape[3], "a row outside its tensor");
        self.data.wrapping_add(i1 * self.strides[1] + i2 * self.strides[2] + i3 * self.strides[3])
    }

    /// The addresses from the first element to the end of the last.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        let start = self.data.addr();
        if self.is_empty() {
            return start..start;
        }
        let ([len, rows, planes, batches], [block, row, plane, batch]) = (self.shape, self.strides);
        let along_row = (len - 1) / self.ty.block_len() * block + self.ty.block_bytes();
        start..start + along_row + (rows - 1) * row + (planes - 1) * plane + (batches - 1) * batch
    }

    pub fn overlaps(&self, other: &View) -> bool {
        self.meets(&other.span())
    }

    /// Whether it overlaps a view with this span.
    #[inline]
    pub(crate) fn meets(&self, span: &Range<usize>) -> bool {
        self.data.addr() < span.end && span.start < self.span().end
    }
}
