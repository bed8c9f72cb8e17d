//! The innermost product of large matrices.
//!
//! One side is a panel: a few vectors' worth of rows, transposed so that each lane holds a row. The other side's
//! elements are broadcast from where they lie. No sum crosses lanes.

use crate::Isa;
#[cfg(target_arch = "arm")]
use crate::matmul::arm32::Neon32;
use crate::simd::{Floats, Simd, dispatch, prefetch};

/// The most rows that meet a panel at once. Their sums take three quarters of the registers.
pub const TILE_ROWS: usize = 6;
const MAX_VECTORS: usize = 4;
pub const MAX_PANEL_WIDTH: usize = MAX_VECTORS * crate::simd::MAX_LANES;

pub const fn panel_vectors(registers: usize) -> usize {
    registers / 8
}

/// How many rows a panel holds.
#[inline]
pub fn panel_width(isa: Isa) -> usize {
    isa.lanes() * panel_vectors(isa.registers())
}

/// `outputs[row][lane] = Σ inputs[row][i · step] · panel[i][lane]`, for `i` below `depth`.
pub struct Tile {
    pub panel: *const f32,
    pub depth: usize,
    /// From 1 to [`TILE_ROWS`]. The pointers beyond it repeat the last row's.
    pub rows: usize,
    pub inputs: [*const f32; TILE_ROWS],
    pub step: usize,
    pub outputs: [*mut f32; TILE_ROWS],
    /// Add to the outputs.
    pub accumulate: bool,
    /// Whether the outputs are worth asking for early, as they are not in the cache.
    pub has_far_outputs: bool,
}

impl Tile {
    /// # Safety
    /// The pointers are good for the elements that the formula names, and nothing else touches the outputs.
    #[inline]
    pub unsafe fn multiply(&self, isa: Isa) {
        // SAFETY: the caller's promise. A repeated row stores the same sums twice.
        unsafe {
            #[cfg(target_arch = "arm")]
            if Neon32::in_use(isa).is_some_and(|neon| neon.multiply_tile(self)) {
                return;
            }
            match self.rows {
                ..=2 => dispatch!(isa, s => self.multiply_rows::<_, 2>(s)),
                3..=4 => dispatch!(isa, s => self.multiply_rows::<_, 4>(s)),
                _ => dispatch!(isa, s => self.multiply_rows::<_, TILE_ROWS>(s)),
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply_rows<S: Simd, const ROWS: usize>(&self, s: S) {
        let vectors = const { panel_vectors(S::REGISTERS) };
        let width = vectors * S::LANES;
        let mut sums = [[s.zero(); MAX_VECTORS]; ROWS];
        // SAFETY: the caller's promise.
        unsafe {
            for output in self.outputs[..ROWS].iter().filter(|_| self.has_far_outputs) {
                (0..width).step_by(16).for_each(|lane| prefetch(output.add(lane).cast()));
                prefetch(output.add(width - 1).cast());
            }
            for i in 0..self.depth {
                let mut column = [s.zero(); MAX_VECTORS];
                for v in 0..vectors {
                    column[v] = s.load(self.panel.add(i * width + v * S::LANES));
                }
                for row in 0..ROWS {
                    let input = s.splat(self.inputs[row].add(i * self.step).read_unaligned());
                    for v in 0..vectors {
                        sums[row][v] = column[v].mul_add(input, sums[row][v]);
                    }
                }
            }
            let outputs = self.outputs;
            if self.accumulate {
                for row in 0..ROWS {
                    for v in 0..vectors {
                        sums[row][v] = sums[row][v] + s.load(outputs[row].add(v * S::LANES));
                    }
                }
            }
            for row in 0..ROWS {
                for v in 0..vectors {
                    sums[row][v].store(outputs[row].add(v * S::LANES));
                }
            }
        }
    }
}
