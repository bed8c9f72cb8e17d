//! Questions about a tensor's shape and strides.

use crate::core::capi::prelude::*;

/// The number of elements.
#[export]
pub fn ggml_nelements(tensor: ConstTensor) -> i64 {
    tensor.element_count()
}

/// The number of rows, over all outer dimensions.
#[export]
pub fn ggml_nrows(tensor: ConstTensor) -> i64 {
    tensor.row_count()
}

/// The bytes from a tensor's first element to the end of its last.
#[export]
pub fn ggml_nbytes(tensor: ConstTensor) -> usize {
    tensor.byte_len()
}

/// `ggml_nbytes`, rounded up to `GGML_MEM_ALIGN`.
#[export]
pub fn ggml_nbytes_pad(tensor: ConstTensor) -> usize {
    tensor.byte_len().next_multiple_of(GGML_MEM_ALIGN)
}

/// The bytes in one element, or in one block of a quantised type.
#[export]
pub fn ggml_element_size(tensor: ConstTensor) -> usize {
    tensor.ty().block_bytes()
}

/// The number of dimensions up to the last that is longer than 1, and at least 1.
#[export]
pub fn ggml_n_dims(tensor: ConstTensor) -> c_int {
    tensor.rank() as c_int
}

exports! {
    fn each(tensor: ConstTensor) -> bool;

    /// Whether some dimension has length 0.
    ggml_is_empty { tensor.is_empty() }
    /// Whether the data belongs to another tensor.
    ggml_is_view { tensor.is_view() }
    /// Whether every dimension has length 1.
    ggml_is_scalar { tensor.is_scalar() }
    /// Whether there is one row.
    ggml_is_vector { tensor.is_vector() }
    /// Whether dimensions 2 and 3 have length 1.
    ggml_is_matrix { tensor.is_matrix() }
    /// Whether dimension 3 has length 1.
    ggml_is_3d { tensor.dim(3) == 1 }
    /// Whether elements of a row lie further apart than rows do.
    ggml_is_transposed { tensor.is_transposed() }
    /// Whether some stride is larger than the next one out.
    ggml_is_permuted { tensor.is_permuted() }
    /// Whether the elements lie in order with no gaps.
    ggml_is_contiguous { tensor.is_contiguous() }
    /// The same as `ggml_is_contiguous`.
    ggml_is_contiguous_0 { tensor.is_contiguous() }
    /// Whether a tensor is contiguous but for the stride of dimension 1.
    ggml_is_contiguous_1 { tensor.is_contiguous_above(1) }
    /// Whether a tensor is contiguous but for the strides of dimensions 1 and 2.
    ggml_is_contiguous_2 { tensor.is_contiguous_above(2) }
    /// Whether a tensor is contiguous in its first dimension.
    ggml_is_contiguous_to_1 { tensor.is_contiguous_to(1) }
    /// Whether a tensor is contiguous in its first two dimensions.
    ggml_is_contiguous_to_2 { tensor.is_contiguous_to(2) }
    /// Whether a tensor is contiguous in its first three dimensions.
    ggml_is_contiguous_to_3 { tensor.is_contiguous_to(3) }
    /// Whether the elements leave no gaps, in whatever order they lie.
    ggml_is_contiguously_allocated { tensor.has_no_gaps() }
    /// Whether an image of shape [width, height, channels] has its channels innermost in memory.
    ggml_is_contiguous_channels { tensor.has_contiguous_channels() }
    /// Whether each row is contiguous.
    ggml_is_contiguous_rows { tensor.has_contiguous_rows() }
}

/// Whether two tensors have the same lengths.
#[export]
pub fn ggml_are_same_shape(t0: ConstTensor, t1: ConstTensor) -> bool {
    t0.same_shape(t1)
}

/// Whether two tensors have the same strides.
#[export]
pub fn ggml_are_same_stride(t0: ConstTensor, t1: ConstTensor) -> bool {
    t0.strides() == t1.strides()
}

/// Whether copies of `t0` tile `t1`.
#[export]
pub fn ggml_can_repeat(t0: ConstTensor, t1: ConstTensor) -> bool {
    t0.can_repeat(t1)
}

/// The coordinates of element `i`, counting along rows. Any of the outputs may be NULL.
#[export]
pub fn ggml_unravel_index(tensor: ConstTensor, i: i64, i0: *mut i64, i1: *mut i64, i2: *mut i64, i3: *mut i64) {
    for (output, coordinate) in [i0, i1, i2, i3].into_iter().zip(tensor.unravel(i)) {
        if !output.is_null() {
            // SAFETY: the caller gives room for a number. Outputs may share it.
            unsafe { output.write(coordinate) }
        }
    }
}
