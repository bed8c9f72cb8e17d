//! Rows so short that the walker's calls would take longer than the work on them.
//!
//! Here the op's own loop runs over the rows, so it costs code for each op that uses it.

use super::{Pass, STREAMING_GAIN};
use crate::View;
use crate::work::Work;
use std::ops::Range;
use std::slice;

/// On a longer row, the walker's calls hardly show.
const LONGEST: usize = 512;
/// What it costs to start on a row, as [`Work::split`] counts.
const ROW_COST: usize = 8;

/// A destination and an input that repeats to fill it, whose rows can all be lent where they lie.
pub struct ShortRows<'a> {
    dst: &'a View,
    /// What the rows start from, if that is not the destination itself.
    seed: Option<&'a View>,
    input: &'a View,
}

/// The rows that one thread has taken.
pub struct Share<'a>(&'a ShortRows<'a>, Range<usize>);

impl<'a> ShortRows<'a> {
    /// `seed` is the destination, or else has its shape.
    #[inline]
    pub fn new(dst: &'a View, seed: &'a View, input: &'a View) -> Option<ShortRows<'a>> {
        let is_short = |view: &View| view.row_len() <= LONGEST && view.has_f32_rows() && !view.is_empty();
        let can_lend = |view: &View| is_short(view) && !view.overlaps(dst);
        let seed = Some(seed).filter(|&seed| seed != dst);
        let fits = is_short(dst)
            && [1, dst.shape()[1]].contains(&input.shape()[1])
            && can_lend(input)
            && seed.is_none_or(|seed| seed.shape() == dst.shape() && can_lend(seed));
        fits.then_some(ShortRows { dst, seed, input })
    }

    /// `cost` is how many times slower than plain arithmetic the op is.
    #[inline]
    pub fn split(&self, work: &Work, cost: usize, body: impl Fn(Share) + Sync) {
        let touched = self.dst.row_len() * (1 + usize::from(self.seed.is_some())) + self.input.row_len();
        work.split(self.dst.row_count(), cost * touched / STREAMING_GAIN + ROW_COST, |rows| body(Share(self, rows)));
    }
}

impl Share<'_> {
    /// Gives `body` each row, with the input's.
    #[inline(always)]
    pub fn each(self, body: impl Fn(Pass, &[f32])) {
        let Share(&ShortRows { dst, seed, input }, rows) = self;
        let ([len, height, ..], input_len, mut next) = (dst.shape(), input.row_len(), rows.start);
        let step = |view: &View| if view.shape()[1] == 1 { 0 } else { view.strides()[1] };
        let (out_step, seed_step, input_step) = (step(dst), seed.map_or(0, step), step(input));
        while next < rows.end {
            let index = dst.row_index(next);
            let count = (height - index[0]).min(rows.end - next);
            let (mut out, mut row) = (dst.row_ptr(index), input.row_ptr(input.repeated_index(index)));
            let mut start = seed.map(|seed| seed.row_ptr(index));
            for _ in 0..count {
                // SAFETY: all have `f32` rows, what is read lies apart from the destination, and the row is this thread's.
                unsafe {
                    let seed = start.map(|start| slice::from_raw_parts(start.cast(), len));
                    let pass = Pass::new(seed, slice::from_raw_parts_mut(out.cast(), len));
                    body(pass, slice::from_raw_parts(row.cast(), input_len));
                }
                (out, row) = (out.wrapping_add(out_step), row.wrapping_add(input_step));
                start = start.map(|start| start.wrapping_add(seed_step));
            }
            next += count;
        }
    }
}
