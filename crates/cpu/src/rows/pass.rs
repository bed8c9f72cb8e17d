//! A row on its way through an op.

use std::ops::Range;

/// A row to write, and the values that it starts from. An op that reads those where they lie saves copying them first.
pub struct Pass<'a> {
    /// As long as `out`. Without it, `out` holds the values.
    seed: Option<&'a [f32]>,
    out: &'a mut [f32],
}

impl<'a> Pass<'a> {
    #[inline(always)]
    pub fn new(seed: Option<&'a [f32]>, out: &'a mut [f32]) -> Pass<'a> {
        assert!(seed.is_none_or(|seed| seed.len() == out.len()));
        Pass { seed, out }
    }

    #[inline(always)]
    pub fn in_place(row: &'a mut [f32]) -> Pass<'a> {
        Pass { seed: None, out: row }
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        self.seed.unwrap_or(self.out)
    }

    #[inline(always)]
    pub fn part(&mut self, range: Range<usize>) -> Pass<'_> {
        Pass { seed: self.seed.map(|seed| &seed[range.clone()]), out: &mut self.out[range] }
    }

    /// The row, holding the values.
    #[inline]
    pub fn into_row(self) -> &'a mut [f32] {
        self.seed.inspect(|seed| self.out.copy_from_slice(seed));
        self.out
    }

    /// The values if they lie elsewhere, and the row.
    #[inline(always)]
    pub fn into_parts(self) -> (Option<&'a [f32]>, &'a mut [f32]) {
        (self.seed, self.out)
    }
}
