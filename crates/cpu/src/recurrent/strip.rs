//! What the tokens of a [chunk](super::chunks) do to each other, for a strip of sixteen outputs.
//!
//! Each step takes a tile of tokens at a time, which share the loading of each earlier token's amount.

use super::squares::tile_rows;
use super::wide::{Line, Square, WIDTH, Wide};
use crate::simd::Simd;
use bytemuck::{Pod, Zeroable};

/// What one head's gates make of a chunk.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Weights {
    pub left: Line,
    pub gains: Line,
    pub last_fade: Line,
    /// How much of each earlier token's amount a token's key recalls, and how much its query reads.
    pub recalls: Square,
    pub reads: Square,
}

/// Each square has a row for each token.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Strip {
    /// The queries times the state before the chunk.
    pub read_before: Square,
    pub amounts: Square,
    /// What is left of those at the end of the chunk.
    pub faded: Square,
}

/// A loop over the rows of a tile, written out so that their sums stay in registers.
macro_rules! each_row {
    ($row:ident < $rows:ident => $body:block) => { each_row!(@ $row $rows $body 0 1 2 3 4 5 6 7) };
    (@ $row:ident $rows:ident $body:block $($index:literal)*) => {$(
        if $rows > $index {
            let $row: usize = $index;
            $body
        }
    )*};
}

impl Strip {
    /// For a delta net, `amounts` comes with the keys times the state before the chunk.
    ///
    /// # Safety
    /// Each token's values have a strip at the column.
    #[inline(always)]
    pub unsafe fn find_amounts<S: Simd, const IS_DELTA: bool>(
        &mut self,
        s: S,
        weights: &Weights,
        (values, column): (&[*const f32; WIDTH], usize),
    ) {
        let rows = const { tile_rows::<S>() };
        for first in (0..WIDTH / rows).map(|tile| tile * rows) {
            let mut recalled = self.sum_earlier(s, if IS_DELTA { first } else { 0 }, &weights.recalls);
            each_row!(row < rows => {
                let t = first + row;
                // SAFETY: the caller's promise.
                let mut amount = unsafe { Wide::load(s, values[t].add(column)) };
                if IS_DELTA {
                    let before = Wide::read(s, &self.amounts[t]);
                    amount = amount.minus(before.mul_add(Wide::splat(s, weights.left[t]), recalled[row]));
                }
                amount = amount.times(Wide::splat(s, weights.gains[t]));
                amount.write(&mut self.amounts[t]);
                amount.times(Wide::splat(s, weights.last_fade[t])).write(&mut self.faded[t]);
                for later in row + 1..if IS_DELTA { rows } else { 0 } {
                    recalled[later] = amount.mul_add(Wide::splat(s, weights.recalls[first + later][t]), recalled[later]);
                }
            });
        }
    }

    /// # Safety
    /// Each token's outputs have a strip at the column, which nothing else touches.
    #[inline(always)]
    pub unsafe fn write_outputs<S: Simd>(
        &self,
        s: S,
        weights: &Weights,
        scale: f32,
        (outputs, column): (&[*mut f32; WIDTH], usize),
    ) {
        let rows = const { tile_rows::<S>() };
        for first in (0..WIDTH / rows).map(|tile| tile * rows) {
            let mut read = self.sum_earlier(s, first, &weights.reads);
            each_row!(row < rows => {
                let t = first + row;
                let amount = Wide::read(s, &self.amounts[t]);
                for later in row..rows {
                    read[later] = amount.mul_add(Wide::splat(s, weights.reads[first + later][t]), read[later]);
                }
                let output = Wide::read(s, &self.read_before[t]).mul_add(Wide::splat(s, weights.left[t]), read[row]);
                // SAFETY: the caller's promise.
                unsafe { output.times(Wide::splat(s, scale)).store(outputs[t].add(column)) };
            });
        }
    }

    /// For each token of the tile that starts at `first`, the amounts before the tile times its factors.
    #[inline(always)]
    fn sum_earlier<S: Simd>(&self, s: S, first: usize, factors: &Square) -> [Wide<S>; WIDTH / 2] {
        let (mut sums, rows) = ([Wide::splat(s, 0.0); WIDTH / 2], const { tile_rows::<S>() });
        let factors = &factors[first..first + rows];
        for (earlier, amount) in self.amounts[..first].iter().enumerate() {
            let amount = Wide::read(s, amount);
            for row in 0..rows {
                sums[row] = amount.mul_add(Wide::splat(s, factors[row][earlier]), sums[row]);
            }
        }
        sums
    }
}
