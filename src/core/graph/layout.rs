//! What follows from a tensor's shape and strides.

use super::{Shape, Tensor};
use crate::core::abi::{GGML_MAX_DIMS, Type};
use std::iter::zip;

/// The strides and size in bytes of a contiguous tensor. `None` if a length is negative or the size overflows.
#[inline]
pub fn packed_layout(ty: Type, shape: Shape) -> Option<([usize; GGML_MAX_DIMS], usize)> {
    let mut strides = [ty.block_bytes(); GGML_MAX_DIMS];
    let blocks = usize::try_from(shape[0]).ok()? >> ty.block_len().trailing_zeros();
    let mut size = blocks.checked_mul(ty.block_bytes())?;
    for dim in 1..GGML_MAX_DIMS {
        strides[dim] = size;
        size = size.checked_mul(usize::try_from(shape[dim]).ok()?)?;
    }
    Some((strides, size))
}

/// The bytes from the first element to the end of the last.
#[inline]
pub fn byte_span(ty: Type, shape: Shape, strides: [usize; GGML_MAX_DIMS]) -> usize {
    if shape.iter().any(|&len| len <= 0) {
        return 0;
    }
    // A view may step backwards, with a stride that has wrapped.
    let span = |dim: usize| (shape[dim] as usize - 1).wrapping_mul(strides[dim]);
    let row = match ty.is_quantized() {
        true => ((shape[0] as u128 * strides[0] as u128) >> ty.block_len().trailing_zeros()) as usize,
        false => span(0).wrapping_add(ty.block_bytes()),
    };
    (1..GGML_MAX_DIMS).map(span).fold(row, usize::wrapping_add)
}

/// Whether `whole` is a multiple of `part`. Only 0 is a multiple of 0.
#[inline]
pub fn divides(part: i64, whole: i64) -> bool {
    // The first two cases are the usual ones, and spare a division.
    part == whole || part == 1 || whole.checked_rem(part) == Some(0)
}

impl Tensor {
    /// The number of elements along one dimension.
    #[inline]
    pub fn dim(self, dim: usize) -> i64 {
        self.shape()[dim]
    }

    #[inline]
    pub fn element_count(self) -> i64 {
        self.dim(0).wrapping_mul(self.row_count())
    }

    #[inline]
    pub fn row_count(self) -> i64 {
        self.dim(1).wrapping_mul(self.dim(2)).wrapping_mul(self.dim(3))
    }

    /// The number of dimensions up to the last that is longer than 1.
    pub fn rank(self) -> usize {
        self.shape().iter().rposition(|&len| len > 1).unwrap_or(0) + 1
    }

    /// The bytes from the first element to the end of the last.
    #[inline]
    pub fn byte_len(self) -> usize {
        byte_span(self.ty(), self.shape(), self.strides())
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        let [len, rows, planes, batches] = self.shape();
        len == 0 || rows == 0 || planes == 0 || batches == 0
    }

    #[inline]
    pub fn is_scalar(self) -> bool {
        self.shape() == [1; GGML_MAX_DIMS]
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self.shape(), [_, 1, 1, 1])
    }

    #[inline]
    pub fn is_matrix(self) -> bool {
        matches!(self.shape(), [_, _, 1, 1])
    }

    #[inline]
    pub fn is_transposed(self) -> bool {
        self.strides()[0] > self.strides()[1]
    }

    #[inline]
    pub fn is_permuted(self) -> bool {
        !self.strides().is_sorted()
    }

    /// Whether the elements lie in order with no gaps.
    #[inline]
    pub fn is_contiguous(self) -> bool {
        self.is_packed(0, GGML_MAX_DIMS)
    }

    /// Contiguous, except that dimensions 1 to `last_loose` may have any stride.
    #[inline]
    pub fn is_contiguous_above(self, last_loose: usize) -> bool {
        self.is_packed(last_loose, GGML_MAX_DIMS)
    }

    /// Contiguous in the first `rank` dimensions.
    #[inline]
    pub fn is_contiguous_to(self, rank: usize) -> bool {
        self.is_packed(0, rank)
    }

    #[inline]
    pub fn has_contiguous_rows(self) -> bool {
        self.is_contiguous_to(1)
    }

    #[inline]
    fn is_packed(self, last_loose: usize, rank: usize) -> bool {
        let (ty, mut lengths, strides) = (self.ty(), self.shape().map(|len| len as usize), self.strides());
        if lengths[0] != ty.block_len() && strides[0] != ty.block_bytes() {
            return false;
        }
        lengths[0] >>= ty.block_len().trailing_zeros();
        let mut step = ty.block_bytes();
        (1..rank).all(|dim| {
            step = if dim <= last_loose { strides[dim] } else { step.wrapping_mul(lengths[dim - 1]) };
            lengths[dim] == 1 || strides[dim] == step
        })
    }

    /// Whether the elements fill their span, in any order.
    pub fn has_no_gaps(self) -> bool {
        let ty = self.ty();
        let bytes = (self.element_count() as u64 as u128 * ty.block_bytes() as u128) >> ty.block_len().trailing_zeros();
        self.byte_len() as u128 == bytes
    }

    /// Whether an image of shape [width, height, channels] has its channels innermost in memory.
    pub fn has_contiguous_channels(self) -> bool {
        let [x, y, channel, _] = self.strides();
        channel == self.ty().block_bytes() && channel < x && x < y
    }

    /// Whether the rows are contiguous and equally far apart.
    pub fn has_even_rows(self) -> bool {
        let (shape, strides) = (self.shape(), self.strides());
        let follows = |dim: usize| strides[dim + 1] == strides[dim].wrapping_mul(shape[dim] as usize);
        strides[0] == self.ty().block_bytes() && follows(1) && follows(2)
    }

    #[inline]
    pub fn same_shape(self, other: Tensor) -> bool {
        self.shape() == other.shape()
    }

    /// The same type, shape and strides.
    #[inline]
    pub fn same_layout(self, other: Tensor) -> bool {
        self.raw_type() == other.raw_type() && self.same_shape(other) && self.strides() == other.strides()
    }

    /// Whether copies of this tensor tile `whole`.
    #[inline]
    pub fn can_repeat(self, whole: Tensor) -> bool {
        match self.is_empty() {
            true => whole.is_empty(),
            false => zip(self.shape(), whole.shape()).all(|(part, whole)| divides(part, whole)),
        }
    }

    /// The coordinates of the element that comes at `index` when the innermost runs fastest.
    pub fn unravel(self, index: i64) -> Shape {
        let [columns, rows, planes, _] = self.shape().map(|len| len.max(1));
        let (row, plane) = (index / columns, index / columns / rows);
        [index % columns, row % rows, plane % planes, plane / planes]
    }
}
