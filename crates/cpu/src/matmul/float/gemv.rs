//! The innermost product for a few inputs, which reads a matrix once, where it lies.
//!
//! The rows are cut into four streams, and each step reads the next row of every stream. One core gets a fifth more from
//! memory that way than from a single stream.

use super::format::{BLOCK, Format, is_loadable, with_format};
#[cfg(target_arch = "arm")]
use crate::matmul::arm32::Neon32;
use crate::simd::{Floats, MAX_LANES, Simd, dispatch, prefetch};
use crate::{Isa, View};
use std::array::from_fn;
use std::ops::Range;

pub const STREAMS: usize = 4;
/// The most inputs that share each load from the matrix.
pub const DOT_INPUTS: usize = if cfg!(target_arch = "x86_64") { 4 } else { 3 };

const LANE_NUMBERS: [f32; MAX_LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// Splits `0..count` evenly into as few batches as there are registers for.
#[inline]
pub fn input_batches(isa: Isa, count: usize) -> impl Iterator<Item = Range<usize>> {
    let most = if isa.lanes() == MAX_LANES { DOT_INPUTS } else { 3 };
    // Two pairs keep more sums in flight than three and one.
    let mut start = 0;
    std::iter::from_fn(move || {
        let left = count - start;
        let len = if left == most + 1 { left.div_ceil(2) } else { left.min(most) };
        start += len;
        (len > 0).then_some(start - len..start)
    })
}

/// How many steps cover this many rows, which is also how many rows apart the streams start.
#[inline]
pub fn step_count(rows: usize) -> usize {
    rows.div_ceil(STREAMS)
}

/// What to prefetch during a [`Gemv`]: streams `gap` bytes apart, which each move on by `pitch` at every step.
///
/// If that is more than a row, only a row's worth is fetched each time.
#[derive(Clone, Copy)]
pub struct Ahead {
    pub start: *const u8,
    pub gap: usize,
    pub pitch: usize,
}

impl Ahead {
    /// The matrix's own rows, from this step on.
    #[inline]
    pub fn of_step(matrix: &View, step: usize) -> Ahead {
        let pitch = matrix.strides()[1];
        Ahead { start: matrix.data().wrapping_add(step * pitch), gap: step_count(matrix.shape()[1]) * pitch, pitch }
    }

    /// The part that falls to the pass for some of `count` inputs, so that memory is busy during all the passes.
    #[inline]
    pub fn part(self, matrix: &View, steps: usize, inputs: &Range<usize>, count: usize) -> Ahead {
        if inputs.len() == count || self.pitch > matrix.ty().row_bytes(matrix.row_len()) {
            return self;
        }
        let skipped = self.pitch * steps * inputs.start / count;
        Ahead { start: self.start.wrapping_add(skipped), pitch: self.pitch * inputs.len() / count, ..self }
    }

    /// How far a stream moves on for each block that is read, unless it skips between rows.
    #[inline(always)]
    fn bytes_per_block<F: Format>(self, len: usize) -> Option<usize> {
        (self.pitch <= len * F::BLOCK_BYTES / BLOCK).then(|| self.pitch * BLOCK / len)
    }
}

/// Some steps through a matrix, and a few vectors to multiply those rows by.
pub struct Gemv<'a> {
    pub matrix: &'a View,
    pub steps: Range<usize>,
    /// From 1 to [`DOT_INPUTS`].
    pub count: usize,
    pub inputs: [*const f32; DOT_INPUTS],
    pub outputs: [*mut f32; DOT_INPUTS],
    pub ahead: Ahead,
}

/// `with_count!(count, N => kernel::<N>())` compiles the expression for each number of inputs, and runs one.
macro_rules! with_count {
    ($count:expr, $n:ident => $body:expr) => {
        with_count!($count, $n => $body; 1 2 3 4)
    };
    ($count:expr, $n:ident => $body:expr; $($value:literal)*) => {
        match $count {
            $($value if $value <= DOT_INPUTS => {
                const $n: usize = $value;
                $body
            })*
            _ => unreachable!("too many inputs"),
        }
    };
}

impl Gemv<'_> {
    /// `outputs[n][row] = Σ matrix[row][i] · inputs[n][i]`
    ///
    /// # Safety
    /// The pointers are good for the elements that the formula names, and nothing else touches the outputs.
    pub unsafe fn dot_rows(&self, isa: Isa) {
        assert!(is_loadable(isa, self.matrix) && self.steps.end <= step_count(self.matrix.shape()[1]));
        #[cfg(target_arch = "arm")]
        // SAFETY: the caller's promise.
        if Neon32::in_use(isa).is_some_and(|neon| unsafe { neon.dot_rows(self) }) {
            return;
        }
        with_format!(self.matrix.ty(), F => with_count!(self.count, N => {
            // SAFETY: the caller's promise.
            dispatch!(isa, s => unsafe { self.dot_rows_as::<_, F, N>(s) })
        }))
    }

    /// `outputs[n][i] += Σ matrix[row][i] · inputs[n][row]`
    ///
    /// # Safety
    /// As for [`Gemv::dot_rows`].
    pub unsafe fn blend_rows(&self, isa: Isa) {
        assert!(is_loadable(isa, self.matrix) && self.steps.end <= step_count(self.matrix.shape()[1]));
        #[cfg(target_arch = "arm")]
        // SAFETY: the caller's promise.
        if Neon32::in_use(isa).is_some_and(|neon| unsafe { neon.blend_rows(self) }) {
            return;
        }
        with_format!(self.matrix.ty(), F => with_count!(self.count, N => {
            // SAFETY: the caller's promise.
            dispatch!(isa, s => unsafe { self.blend_rows_as::<_, F, N>(s) })
        }))
    }

    #[inline(always)]
    fn prefetch_block<F: Format>(block: *const u8) {
        for line in 0..F::BLOCK_BYTES.div_ceil(64) {
            prefetch(block.wrapping_add(line * 64));
        }
    }

    #[inline(always)]
    unsafe fn dot_rows_as<S: Simd, F: Format, const N: usize>(&self, s: S) {
        let Gemv { matrix, inputs, outputs, ahead, .. } = *self;
        let ([len, rows, ..], data, row_bytes) = (matrix.shape(), matrix.data(), matrix.strides()[1]);
        let block_gap = ahead.bytes_per_block::<F>(len).unwrap_or(F::BLOCK_BYTES);
        // The last streams may overlap the ones before them, and store the same sums again.
        let firsts: [_; STREAMS] = from_fn(|stream| (stream * step_count(rows)).min(rows - step_count(rows)));
        let offsets = firsts.map(|first| first * row_bytes);
        for (i, step) in self.steps.clone().enumerate() {
            let (data, mut next) = (data.wrapping_add(step * row_bytes), ahead.start.wrapping_add(i * ahead.pitch));
            let mut sums = [[s.zero(); STREAMS]; N];
            // SAFETY: the caller's promise.
            unsafe {
                for block in 0..len / BLOCK {
                    let (data, at) = (data.add(block * F::BLOCK_BYTES), block * BLOCK);
                    for row in 0..STREAMS {
                        Self::prefetch_block::<F>(next.wrapping_add(row * ahead.gap));
                    }
                    next = next.wrapping_add(block_gap);
                    if F::IS_SCALED {
                        // Row by row, so that one register holds the scale.
                        for row in 0..STREAMS {
                            let (block, scale) = (data.add(offsets[row]), F::load_scale(s, data.add(offsets[row]), 0));
                            for i in 0..BLOCK / S::LANES {
                                let weights = F::load_unscaled(s, block, i * S::LANES) * scale;
                                for n in 0..N {
                                    sums[n][row] = weights
                                        .mul_add(s.load(inputs[n].add(at + i * S::LANES)), sums[n][row])
                                        .settled();
                                }
                            }
                        }
                        continue;
                    }
                    for i in 0..BLOCK / S::LANES {
                        let mut values = [s.zero(); N];
                        for n in 0..N {
                            values[n] = s.load(inputs[n].add(at + i * S::LANES));
                        }
                        for row in 0..STREAMS {
                            let weights = F::load(s, data.add(offsets[row]), i * S::LANES);
                            for n in 0..N {
                                sums[n][row] = weights.mul_add(values[n], sums[n][row]).settled();
                            }
                        }
                    }
                }
                let mut done = len / BLOCK * BLOCK;
                while !F::IS_SCALED && done < len {
                    // The last vector overlaps the one before it, and the lanes that they share are cleared.
                    let at = done.min(len - S::LANES);
                    let (lane, shared) = (s.load(LANE_NUMBERS.as_ptr()), s.splat((done - at) as f32));
                    for row in 0..STREAMS {
                        let weights = lane.select_below(shared, s.zero(), F::load(s, data.add(offsets[row]), at));
                        for n in 0..N {
                            let values = lane.select_below(shared, s.zero(), s.load(inputs[n].add(at)));
                            sums[n][row] = weights.mul_add(values, sums[n][row]);
                        }
                    }
                    done += S::LANES;
                }
                for n in 0..N {
                    let totals = s.sum_each(sums[n]);
                    for row in 0..STREAMS {
                        outputs[n].add(firsts[row] + step).write_unaligned(totals[row]);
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
        // SAFETY: the caller's promise. The last vector overlaps the one before it.
        unsafe {
            for i in 0..wide {
                self.blend_columns::<S, F, N, VECTORS>(s, i * VECTORS * S::LANES, 0);
            }
            for i in wide * VECTORS..len.div_ceil(S::LANES) {
                let at = (i * S::LANES).min(len - S::LANES);
                self.blend_columns::<S, F, N, 1>(s, at, i * S::LANES - at);
            }
        }
    }

    /// Leaves the first `shared` columns as they are.
    #[inline(always)]
    unsafe fn blend_columns<S: Simd, F: Format, const N: usize, const VECTORS: usize>(
        &self,
        s: S,
        at: usize,
        shared: usize,
    ) {
        let Gemv { matrix, inputs, outputs, ahead, .. } = *self;
        let (rows, row_bytes) = (matrix.shape()[1], matrix.strides()[1]);
        let (skipped, row_gap) = match ahead.bytes_per_block::<F>(matrix.row_len()) {
            Some(bytes) => (self.steps.len() * at * bytes / BLOCK, VECTORS * S::LANES * bytes / BLOCK),
            None => (at * F::BLOCK_BYTES / BLOCK, ahead.pitch),
        };
        let mut sums = [[s.zero(); VECTORS]; N];
        // SAFETY: the caller's promise.
        unsafe {
            let (data, within) = (matrix.data().add(at / BLOCK * F::BLOCK_BYTES), at % BLOCK);
            for stream in 0..STREAMS {
                let (first, mut next) =
                    (stream * step_count(rows), ahead.start.wrapping_add(stream * ahead.gap + skipped));
                for row in first + self.steps.start..rows.min(first + self.steps.end) {
                    let start = data.add(row * row_bytes);
                    for block in 0..(VECTORS * S::LANES).div_ceil(BLOCK) {
                        Self::prefetch_block::<F>(next.wrapping_add(block * F::BLOCK_BYTES));
                    }
                    next = next.wrapping_add(row_gap);
                    let mut shares = [s.zero(); N];
                    for v in 0..VECTORS {
                        let at = within + v * S::LANES;
                        if v == 0 || (F::IS_SCALED && (v * S::LANES).is_multiple_of(BLOCK)) {
                            for n in 0..N {
                                let share = s.splat(inputs[n].add(row).read());
                                shares[n] = if F::IS_SCALED { share * F::load_scale(s, start, at) } else { share };
                            }
                        }
                        let values = F::load_unscaled(s, start, at);
                        for n in 0..N {
                            sums[n][v] = values.mul_add(shares[n], sums[n][v]).settled();
                        }
                    }
                }
            }
            for n in 0..N {
                for v in 0..VECTORS {
                    let (out, mut sum) = (outputs[n].add(at + v * S::LANES), sums[n][v]);
                    if shared > 0 {
                        sum = s.load(LANE_NUMBERS.as_ptr()).select_below(s.splat(shared as f32), s.zero(), sum);
                    }
                    (s.load(out) + sum).store(out);
                }
            }
        }
    }
}
