//! Ops that give another shape to the same data.

use super::prelude::*;

params! {
    /// In bytes, from the start of the operand.
    View for View { offset: usize }
    Permute for Permute { axes: [i32; GGML_MAX_DIMS] }
}

/// Whether `shape` has as many elements as `a`.
pub(super) fn holds(shape: Shape, a: Tensor) -> bool {
    shape.into_iter().try_fold(1, i64::checked_mul) == Some(a.element_count())
}

impl Context {
    pub fn reshape(self, a: Tensor, shape: Shape) -> Tensor {
        self.node(Op::Reshape, [a])
            .needs(a.is_contiguous(), "a contiguous operand")
            .needs(holds(shape, a), format_args!("as many elements as {shape:?} has"))
            .onto(self.new_view(a, shape, None, 0).name_after(a, " (reshaped)"))
    }

    /// `outer_strides` are those of dimensions 1 and up. Any that are left out leave no gaps.
    pub fn view(self, a: Tensor, shape: Shape, outer_strides: &[usize], offset: usize) -> Tensor {
        let mut strides = [a.ty().block_bytes(); GGML_MAX_DIMS];
        strides[1] = (shape[0] as usize >> a.ty().block_len().trailing_zeros()).wrapping_mul(strides[0]);
        strides[1..=outer_strides.len()].copy_from_slice(outer_strides);
        for dim in outer_strides.len().max(1) + 1..GGML_MAX_DIMS {
            strides[dim] = strides[dim - 1].wrapping_mul(shape[dim - 1] as usize);
        }
        let has_dense_rows = outer_strides.is_empty() || a.strides()[0] == strides[0];
        self.node(Op::View, [a])
            .needs(has_dense_rows || !cfg!(strided_view_bounds), "an operand with contiguous rows")
            .with(params::View { offset })
            .onto(self.new_view(a, shape, Some(strides), offset).name_after(a, " (view)"))
    }

    /// Dimension `i` of `a` becomes dimension `axes[i]`.
    pub fn permute(self, a: Tensor, axes: [i32; GGML_MAX_DIMS]) -> Tensor {
        self.node(Op::Permute, [a])
            .needs((0..4).all(|axis| axes.contains(&axis)), format_args!("each axis from 0 to 3 once, not {axes:?}"))
            .with(params::Permute { axes })
            .onto(self.with_axes(a, axes).name_after(a, " (permuted)"))
    }

    pub fn transpose(self, a: Tensor) -> Tensor {
        self.node(Op::Transpose, [a]).onto(self.with_axes(a, [1, 0, 2, 3]).name_after(a, " (transposed)"))
    }

    fn with_axes(self, a: Tensor, axes: [i32; GGML_MAX_DIMS]) -> Tensor {
        let view = self.new_view(a, a.shape(), Some(a.strides()), 0);
        view.set_shape(scatter(a.shape(), axes));
        view.set_strides(scatter(a.strides(), axes));
        view
    }
}

/// Moves each value to the index that `places` gives for it.
pub fn scatter<T: Copy>(values: [T; GGML_MAX_DIMS], places: [i32; GGML_MAX_DIMS]) -> [T; GGML_MAX_DIMS] {
    let mut moved = values;
    for (value, place) in values.into_iter().zip(places) {
        moved[place as usize] = value;
    }
    moved
}
