//! Other views of a view's memory.

use crate::{Error, Result, View};
use rggml_quant::Type;
use std::ops::Range;

impl View {
    #[inline]
    pub fn element_count(&self) -> usize {
        self.row_len() * self.row_count()
    }

    /// Whether the elements lie in order with no gap.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.has_dense_rows() && self.has_rows_every(self.ty().row_bytes(self.row_len()))
    }

    /// Whether it is a valid `[f32]`, and not an empty one.
    pub(crate) fn is_packed_f32(&self) -> bool {
        self.has_f32_rows() && self.has_rows_every(self.row_len() * size_of::<f32>()) && !self.is_empty()
    }

    #[inline]
    fn has_rows_every(&self, bytes: usize) -> bool {
        let ([_, rows, planes, batches], [_, row, plane, batch]) = (self.shape(), self.strides());
        (rows == 1 || row == bytes)
            && (planes == 1 || plane == bytes * rows)
            && (batches == 1 || batch == bytes * rows * planes)
    }

    /// Whether both are contiguous, and have the same elements in the same order, in any shape.
    #[inline]
    pub(crate) fn has_elements_of(&self, other: &View) -> bool {
        self.is_reshaping_of(other) && other.is_contiguous()
    }

    /// The same, where `other` is known to be contiguous.
    #[inline]
    pub(crate) fn is_reshaping_of(&self, other: &View) -> bool {
        let is_like =
            || (self.ty(), self.element_count()) == (other.ty(), other.element_count()) && self.is_contiguous();
        self.data() == other.data() && (self == other || is_like())
    }

    /// Whether two elements may lie at one address, as in a view of a signal's overlapping windows.
    ///
    /// They cannot if each dimension steps over all that the denser ones cover.
    pub(crate) fn may_overlap_itself(&self) -> bool {
        let mut steps = self.shape().map(|len| len.saturating_sub(1));
        steps[0] /= self.ty().block_len();
        // A view may step backwards, with a stride that has wrapped.
        let stride = |dim: usize| (self.strides()[dim] as isize).unsigned_abs();
        (0..4).filter(|&dim| steps[dim] > 0).any(|dim| {
            let denser = (0..4).filter(|&other| other != dim && stride(other) <= stride(dim));
            stride(dim) < self.ty().block_bytes() + denser.map(|other| steps[other] * stride(other)).sum::<usize>()
        })
    }

    /// Whether every row is a valid `[f32]`.
    #[inline]
    pub fn has_f32_rows(&self) -> bool {
        let [_, row, plane, batch] = self.strides();
        self.ty() == Type::F32 && self.has_dense_rows() && (self.data().addr() | row | plane | batch).is_multiple_of(4)
    }

    /// The elements of a contiguous view from `start` on, in another shape.
    #[inline]
    pub(crate) fn part(&self, start: usize, shape: [usize; 4]) -> Result<View> {
        let ty = self.ty();
        let fits = start + shape.iter().product::<usize>() <= self.element_count();
        if !(fits && self.is_contiguous() && (start | shape[0]).is_multiple_of(ty.block_len())) {
            return Err(Error::Unsupported("an operand is not contiguous, or is too small for the others"));
        }
        // SAFETY: the part lies in this view.
        Ok(unsafe { View::contiguous(self.data().wrapping_add(ty.row_bytes(start)), ty, shape) })
    }

    pub(crate) fn reshaped(&self, shape: [usize; 4]) -> Result<View> {
        self.part(0, shape)
    }

    /// This contiguous view's memory as a tensor like `other`, if it is large enough and lies apart from that.
    pub(crate) fn as_room_for(&self, other: &View) -> Option<View> {
        // SAFETY: it is dropped unless it lies in this view.
        let room = unsafe { View::contiguous(self.data(), other.ty(), other.shape()) };
        (self.is_contiguous() && room.span().len() <= self.span().len() && !room.overlaps(other)).then_some(room)
    }

    /// A window on a contiguous view, `offset` bytes in.
    pub(crate) fn window(&self, offset: usize, shape: [usize; 4], strides: [usize; 4]) -> Result<View> {
        // SAFETY: the window is dropped unless it lies in this view.
        let window = unsafe { View::new(self.data().wrapping_add(offset), self.ty(), shape, strides) };
        let fits = window.is_empty() || offset.saturating_add(window.span().len()) <= self.span().len();
        (fits && self.is_contiguous()).then_some(window).ok_or(Error::Unsupported("the window leaves its tensor"))
    }

    /// Only the positions in `range` along one dimension.
    pub(crate) fn narrowed(&self, dim: usize, range: Range<usize>) -> View {
        let mut shape = self.shape();
        assert!(range.end <= shape[dim], "a range outside its tensor");
        shape[dim] = range.len();
        let steps = if dim == 0 { range.start / self.ty().block_len() } else { range.start };
        // SAFETY: the range lies in this view.
        unsafe { View::new(self.data().wrapping_add(steps * self.strides()[dim]), self.ty(), shape, self.strides()) }
    }

    /// Dimension `i` of the result is dimension `order[i]` of this view.
    pub(crate) fn permuted(&self, order: [usize; 4]) -> View {
        assert!((0..4).all(|dim| order.contains(&dim)) && (order[0] == 0 || !self.ty().is_quantized()));
        let (shape, strides) = (order.map(|dim| self.shape()[dim]), order.map(|dim| self.strides()[dim]));
        // SAFETY: these are the same elements.
        unsafe { View::new(self.data(), self.ty(), shape, strides) }
    }

    pub(crate) fn transposed(&self) -> View {
        self.permuted([1, 0, 2, 3])
    }

    /// Each plane as one row, if its rows follow each other.
    pub(crate) fn with_rows_joined(&self) -> Option<View> {
        let [len, rows, planes, batches] = self.shape();
        let follows = self.has_dense_rows() && self.strides()[1] == self.ty().row_bytes(len);
        // SAFETY: these are the same elements.
        follows.then(|| unsafe { View::new(self.data(), self.ty(), [len * rows, 1, planes, batches], self.strides()) })
    }

    /// Takes 32-bit integers for floats, so that code which only moves floats can move them.
    pub(crate) fn bits_as_f32(&self) -> View {
        let ty = if self.ty() == Type::I32 { Type::F32 } else { self.ty() };
        // SAFETY: the two types have one size.
        unsafe { View::new(self.data(), ty, self.shape(), self.strides()) }
    }
}

/// Makes rows as long as all the views allow, so that work on single elements pays less for each row.
///
/// A view that repeats one value along the joined dimensions goes on doing so.
pub fn join_rows(views: &mut [View]) {
    while views[0].row_count() > 1 {
        let [len, rows, ..] = views[0].shape();
        let joins = |view: &View| match view.shape() {
            [1, 1, ..] => true,
            shape => {
                let follows = rows == 1 || view.strides()[1] == view.ty().row_bytes(len);
                shape[..2] == [len, rows] && view.has_dense_rows() && follows
            }
        };
        if !views.iter().all(joins) {
            return;
        }
        for view in &mut *views {
            let ([len, rows, planes, batches], [_, _, plane, batch]) = (view.shape(), view.strides());
            let strides = [view.ty().block_bytes(), plane, batch, 0];
            // SAFETY: these are the same elements.
            *view = unsafe { View::new(view.data(), view.ty(), [len * rows, planes, batches, 1], strides) };
        }
    }
}
