//! Matrices cut out of a view.

use crate::View;
use rggml_quant::Type;
use std::ops::Range;

impl View {
    /// The matrix at this place in the outer two dimensions.
    #[inline]
    pub fn plane(&self, [i2, i3]: [usize; 2]) -> View {
        let [len, rows, ..] = self.shape();
        // SAFETY: the elements are some of this view's.
        unsafe { View::new(self.row_ptr([0, i2, i3]), self.ty(), [len, rows, 1, 1], self.strides()) }
    }

    /// Some rows of the first matrix.
    #[inline]
    pub fn row_window(&self, rows: Range<usize>) -> View {
        assert!(rows.end <= self.shape()[1], "a window outside its tensor");
        let data = self.data().wrapping_add(rows.start * self.strides()[1]);
        // SAFETY: the elements are some of this view's.
        unsafe { View::new(data, self.ty(), [self.row_len(), rows.len(), 1, 1], self.strides()) }
    }

    /// Some columns of the first matrix, which start and end on the edge of a block.
    #[inline]
    pub fn column_window(&self, columns: Range<usize>) -> View {
        assert!(columns.end <= self.row_len(), "a window outside its tensor");
        let data = self.data().wrapping_add(columns.start / self.ty().block_len() * self.strides()[0]);
        // SAFETY: the elements are some of this view's.
        unsafe { View::new(data, self.ty(), [columns.len(), self.shape()[1], 1, 1], self.strides()) }
    }

    /// Whether the elements of a column follow each other with no gap, and those of a row do not.
    #[inline]
    pub fn is_transposed(&self) -> bool {
        !self.has_dense_rows() && self.ty().block_len() == 1 && self.strides()[1] == self.ty().block_bytes()
    }

    /// Scratch memory as a matrix to read, with rows that start `stride` elements apart.
    ///
    /// # Safety
    /// The view is used only while `values` could be.
    #[inline]
    pub(crate) unsafe fn of_floats(values: &[f32], [len, rows]: [usize; 2], stride: usize) -> View {
        assert!(rows == 0 || (rows - 1) * stride + len <= values.len());
        let strides = [size_of::<f32>(), stride * size_of::<f32>(), 0, 0];
        // SAFETY: the elements lie in the slice, and the caller answers for how long.
        unsafe { View::new(values.as_ptr().cast_mut().cast(), Type::F32, [len, rows, 1, 1], strides) }
    }
}
