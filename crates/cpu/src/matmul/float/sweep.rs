//! The innermost product for a few inputs, which reads a matrix once, where it lies.

use super::format::{Format, SPAN, is_loadable, with_format};
use crate::simd::{Floats, MAX_LANES, Simd, dispatch, prefetch};
use crate::{Isa, View};
use std::array::from_fn;
use std::ops::Range;

/// Rows of the matrix that are read side by side.
pub const DOT_ROWS: usize = 4;
/// Inputs that share each load from the matrix.
pub const DOT_INPUTS: usize = 3;

const LANE_NUMBERS: [f32; MAX_LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// Splits `0..count` evenly into as few batches of at most [`DOT_INPUTS`] as can be.
#[inline]
pub fn input_batches(count: usize) -> impl Iterator<Item = Range<usize>> {
    // Two pairs keep more sums in flight than three and one.
    let mut start = 0;
    std::iter::from_fn(move || {
        let left = count - start;
        let len = if left == DOT_INPUTS + 1 { left / 2 } else { left.min(DOT_INPUTS) };
        start += len;
        (len > 0).then_some(start - len..start)
    })
}

/// A matrix, and a few vectors to multiply it by.
pub struct Sweep<'a> {
    pub matrix: &'a View,
    /// From 1 to [`DOT_INPUTS`].
    pub count: usize,
    pub inputs: [*const f32; DOT_INPUTS],
    pub outputs: [*mut f32; DOT_INPUTS],
    /// For each byte that is read, the one this far on is prefetched. The sum wraps.
    pub ahead: usize,
}

/// `with_count!(count, N => kernel::<N>())` compiles the expression for each number of inputs, and runs one.
macro_rules! with_count {
    ($count:expr, $n:ident => $body:expr) => {
        with_count!($count, $n => $body; 1 2 3)
    };
    ($count:expr, $n:ident => $body:expr; $($value:literal)*) => {
        match $count {
            $($value => {
                const $n: usize = $value;
                $body
            })*
            _ => unreachable!("too many inputs"),
        }
    };
}

#[allow(clippy::needless_range_loop)]
impl Sweep<'_> {
    /// `outputs[n][row] = Σ matrix[row][i] · inputs[n][i]`
    ///
    /// # Safety
    /// The pointers are good for the elements that the formula names, and nothing else touches the outputs.
    pub unsafe fn dot_rows(&self, isa: Isa) {
        assert!(is_loadable(isa, self.matrix));
        with_format!(self.matrix.ty(), F => with_count!(self.count, N => {
            // SAFETY: the caller's promise.
            dispatch!(isa, s => unsafe { self.dot_rows_as::<_, F, N>(s) })
        }))
    }

    /// `outputs[n][i] = Σ matrix[row][i] · inputs[n][row]`
    ///
    /// # Safety
    /// As for [`Sweep::dot_rows`].
    pub unsafe fn blend_rows(&self, isa: Isa) {
        assert!(is_loadable(isa, self.matrix));
        with_format!(self.matrix.ty(), F => with_count!(self.count, N => {
            // SAFETY: the caller's promise.
            dispatch!(isa, s => unsafe { self.blend_rows_as::<_, F, N>(s) })
        }))
    }

    #[inline(always)]
    fn prefetch_span<F: Format>(span: *const u8, ahead: usize) {
        for line in 0..F::SPAN_BYTES.div_ceil(64) {
            prefetch(span.wrapping_add(ahead).wrapping_add(line * 64));
        }
    }

    #[inline(always)]
    unsafe fn dot_rows_as<S: Simd, F: Format, const N: usize>(&self, s: S) {
        let Sweep { matrix, inputs, outputs, ahead, .. } = *self;
        let ([len, rows, ..], data, row_bytes) = (matrix.shape(), matrix.data(), matrix.strides()[1]);
        for group in 0..rows.div_ceil(DOT_ROWS) {
            let first = group * DOT_ROWS;
            let starts: [_; DOT_ROWS] = from_fn(|row| data.wrapping_add((first + row).min(rows - 1) * row_bytes));
            let mut sums = [[s.zero(); DOT_ROWS]; N];
            // SAFETY: the caller's promise. Missing rows repeat the last, and their sums are dropped.
            unsafe {
                for span in 0..len / SPAN {
                    for start in starts {
                        Self::prefetch_span::<F>(start.add(span * F::SPAN_BYTES), ahead);
                    }
                    for i in 0..SPAN / S::LANES {
                        let mut values = [s.zero(); N];
                        for n in 0..N {
                            values[n] = s.load(inputs[n].add(span * SPAN + i * S::LANES));
                        }
                        for row in 0..DOT_ROWS {
                            let weights = F::load(s, starts[row].add(span * F::SPAN_BYTES), i * S::LANES);
                            for n in 0..N {
                                sums[n][row] = weights.mul_add(values[n], sums[n][row]);
                            }
                        }
                    }
                }
                let mut done = len / SPAN * SPAN;
                while F::SPLITS_SPANS && done < len {
                    // The last vector overlaps the one before it, and the lanes that they share are cleared.
                    let at = done.min(len - S::LANES);
                    let (lane, shared) = (s.load(LANE_NUMBERS.as_ptr()), s.splat((done - at) as f32));
                    for row in 0..DOT_ROWS {
                        let weights = lane.select_below(shared, s.zero(), F::load(s, starts[row], at));
                        for n in 0..N {
                            let values = lane.select_below(shared, s.zero(), s.load(inputs[n].add(at)));
                            sums[n][row] = weights.mul_add(values, sums[n][row]);
                        }
                    }
                    done += S::LANES;
                }
                for n in 0..N {
                    let (totals, out) = (s.sum_each(sums[n]), outputs[n].add(first));
                    if first + DOT_ROWS <= rows {
                        out.cast::<[f32; DOT_ROWS]>().write_unaligned(totals);
                    } else {
                        for row in 0..DOT_ROWS - 1 {
                            if first + row < rows {
                                out.add(row).write_unaligned(totals[row]);
                            }
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn blend_rows_as<S: Simd, F: Format, const N: usize>(&self, s: S) {
        const VECTORS: usize = 4;
        let len = self.matrix.row_len();
        let wide = len / (VECTORS * S::LANES);
        // SAFETY: the caller's promise. The last vector overlaps the one before it, and stores the same sums.
        unsafe {
            for i in 0..wide {
                self.blend_columns::<S, F, N, VECTORS>(s, i * VECTORS * S::LANES);
            }
            for i in wide * VECTORS..len.div_ceil(S::LANES) {
                self.blend_columns::<S, F, N, 1>(s, (i * S::LANES).min(len - S::LANES));
            }
        }
    }

    #[inline(always)]
    unsafe fn blend_columns<S: Simd, F: Format, const N: usize, const VECTORS: usize>(&self, s: S, at: usize) {
        let Sweep { matrix, inputs, outputs, ahead, .. } = *self;
        let (rows, row_bytes) = (matrix.shape()[1], matrix.strides()[1]);
        let mut sums = [[s.zero(); VECTORS]; N];
        // SAFETY: the caller's promise.
        unsafe {
            let (data, within) = (matrix.data().add(at / SPAN * F::SPAN_BYTES), at % SPAN);
            for row in 0..rows {
                let start = data.add(row * row_bytes);
                for span in 0..(VECTORS * S::LANES).div_ceil(SPAN) {
                    Self::prefetch_span::<F>(start.wrapping_add(span * F::SPAN_BYTES), ahead);
                }
                let mut shares = [s.zero(); N];
                for n in 0..N {
                    shares[n] = s.splat(inputs[n].add(row).read());
                }
                for v in 0..VECTORS {
                    let values = F::load(s, start, within + v * S::LANES);
                    for n in 0..N {
                        sums[n][v] = values.mul_add(shares[n], sums[n][v]);
                    }
                }
            }
            for n in 0..N {
                for v in 0..VECTORS {
                    sums[n][v].store(outputs[n].add(at + v * S::LANES));
                }
            }
        }
    }
}
