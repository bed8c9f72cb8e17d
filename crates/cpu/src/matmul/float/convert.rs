//! Copying a matrix of any type into `f32` scratch, as it lies or transposed.

use super::format::{BLOCK, Format, is_loadable, with_format};
#[cfg(target_arch = "arm")]
use crate::matmul::arm32::Neon32;
use crate::simd::{Floats, MAX_LANES, Simd, dispatch, prefetch};
use crate::{Isa, View};
use rggml_quant::Type;

/// Copies the rows of `matrix` into `out`, `stride` elements apart.
pub fn widen(isa: Isa, matrix: &View, out: &mut [f32], stride: usize) {
    let [len, rows, ..] = matrix.shape();
    assert!(rows == 0 || (rows - 1) * stride + len <= out.len());
    if !is_loadable(isa, matrix) {
        return (0..rows).for_each(|row| matrix.read_row(isa, [row, 0, 0], &mut out[row * stride..][..len]));
    }
    let out = out.as_mut_ptr();
    #[cfg(target_arch = "arm")]
    if let Some(neon) = Neon32::in_use(isa).filter(|neon| neon.widens(matrix)) {
        // SAFETY: the matrix is loadable, and the room was checked.
        return unsafe { neon.widen(matrix, out, stride) };
    }
    // SAFETY: the matrix is loadable, and the room was checked.
    with_format!(matrix.ty(), F => dispatch!(isa, s => unsafe { widen_rows::<_, F>(s, matrix, out, stride) }))
}

#[inline(always)]
unsafe fn widen_rows<S: Simd, F: Format>(s: S, matrix: &View, out: *mut f32, stride: usize) {
    /// Short rows that lie far apart defeat the CPU's own prefetching.
    const ROWS_AHEAD: usize = 8;
    let ([len, rows, ..], data, row_bytes) = (matrix.shape(), matrix.data(), matrix.strides()[1]);
    for row in 0..rows {
        // SAFETY: the caller's promise. The last vector of a row overlaps the one before it.
        unsafe {
            let (from, to) = (data.add(row * row_bytes), out.add(row * stride));
            for block in 0..len / BLOCK {
                let from = from.add(block * F::BLOCK_BYTES);
                prefetch(from.wrapping_add(ROWS_AHEAD * row_bytes));
                for i in 0..BLOCK / S::LANES {
                    F::load(s, from, i * S::LANES).store(to.add(block * BLOCK + i * S::LANES));
                }
            }
            for i in len / BLOCK * BLOCK / S::LANES..len.div_ceil(S::LANES) {
                let at = (i * S::LANES).min(len - S::LANES);
                F::load(s, from, at).store(to.add(at));
            }
        }
    }
}

/// The `buffer` that [`transpose`] needs for rows of this length.
pub fn buffer_len(len: usize) -> usize {
    MAX_LANES * len.next_multiple_of(MAX_LANES)
}

/// Copies the columns of `matrix` into `out`, `stride` elements apart, and pads them with finite or repeated values.
///
/// `stride` is whole vectors, and `out` has room for at least a vector's worth of columns.
pub fn transpose(isa: Isa, matrix: &View, out: &mut [f32], stride: usize, buffer: &mut [f32]) {
    let ([len, rows, ..], lanes) = (matrix.shape(), isa.lanes());
    assert!(rows.next_multiple_of(lanes) <= stride && len.max(lanes) * stride <= out.len());
    if rows < stride {
        // Leftovers could be subnormal, which is slow to multiply.
        out[..len * stride].fill(0.0);
    }
    if matrix.is_transposed() {
        return widen(isa, &matrix.transposed(), out, stride);
    }
    for first in (0..rows).step_by(lanes) {
        let mut group = matrix.row_window(first..rows.min(first + lanes));
        // On 32-bit ARM only `widen` has instructions for halves.
        if !is_loadable(isa, &group)
            || group.ty().is_quantized()
            || (cfg!(target_arch = "arm") && group.ty() == Type::F16)
        {
            let padded = len.next_multiple_of(lanes);
            widen(isa, &group, buffer, padded);
            // SAFETY: the view is gone before the buffer is written again.
            group = unsafe { View::of_floats(buffer, [len.max(lanes), group.shape()[1]], padded) };
        }
        let (group, out) = (&group, out[first..].as_mut_ptr());
        with_format!(group.ty(), F => {
            // SAFETY: the group is loadable, and the room was checked.
            dispatch!(isa, s => unsafe { transpose_group::<_, F>(s, group, out, stride) })
        }; F32 F32, F16 F16, BF16 BF16)
    }
}

/// Transposes up to `LANES` rows.
#[inline(always)]
unsafe fn transpose_group<S: Simd, F: Format>(s: S, group: &View, out: *mut f32, stride: usize) {
    let ([len, rows, ..], row_bytes) = (group.shape(), group.strides()[1]);
    let mut starts = [group.data().cast_const(); MAX_LANES];
    for (row, start) in starts[..S::LANES].iter_mut().enumerate() {
        *start = start.wrapping_add(row.min(rows - 1) * row_bytes);
    }
    for i in 0..len.div_ceil(S::LANES) {
        let at = (i * S::LANES).min(len - S::LANES);
        let mut square = [s.zero(); MAX_LANES];
        // SAFETY: the caller's promise. The last square overlaps the one before it.
        unsafe {
            for row in 0..S::LANES {
                square[row] = F::load(s, starts[row], at);
            }
            s.transpose(&mut square);
            for (column, vector) in square[..S::LANES].iter().enumerate() {
                vector.store(out.add((at + column) * stride));
            }
        }
    }
}
