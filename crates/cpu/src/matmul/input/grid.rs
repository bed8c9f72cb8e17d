//! Where the input is rounded to: never further from a value than ggml would put it.
//!
//! ggml cuts a token into blocks of 32 or 256 values, and rounds each to multiples of `peak / 127`. Our groups can be
//! smaller, and beside an outlier they deserve a finer step. But a step that is merely finer lands, by chance, further
//! from some values than ggml's does, and one such value under a column of large weights decides the token's error.
//! So a group's step is ggml's divided by a whole number, and its grid holds every point of ggml's:
//!
//! ```text
//! ggml's block    |           |           |           |     step = block's peak / 127
//! a small group   |   |   |   |   |   |   |   |   |   |     step / floor(block's peak / group's peak)
//! ```

use crate::matmul::formats::{Coding, SUPERBLOCK};
use rggml_quant::Type;

/// The least peak that a block is taken to have, 2⁻⁷⁰. It keeps every scale, and its product with a weight's, away from
/// the subnormal floats, which are slow on some CPUs. [`super::range`] keeps a token's own peak far above it.
const LEAST_PEAK: f32 = 1.0 / (1u128 << 70) as f32;

/// A value for each group of a superblock, in octets.
pub type PerGroup = [[f32; 8]; 2];

#[derive(Clone, Copy, PartialEq)]
pub struct Grid {
    /// Whether ggml's block is the whole superblock. If not, it is 32 values.
    is_one_block: bool,
    most_divisions: f32,
}

impl Grid {
    /// For the input of weights of this type.
    pub fn of(weights: Type) -> Grid {
        Grid { is_one_block: weights.block_len() == SUPERBLOCK, most_divisions: 65536.0 }
    }

    /// ggml's own grid, for kernels that need one scale for all of a block.
    #[cfg(target_arch = "x86_64")]
    pub fn undivided(self) -> Grid {
        Grid { most_divisions: 1.0, ..self }
    }

    /// The value that each group's code 127 stands for, given the groups' largest magnitudes, which are finite.
    #[inline(always)]
    pub fn tops<C: Coding>(self, peaks: &PerGroup) -> PerGroup {
        // Magnitudes are in the order of their bits, and integer maxima vectorise.
        let larger = |a: f32, b: f32| f32::from_bits(a.to_bits().max(b.to_bits()));
        let superblock_peak = peaks[..C::OCTETS].as_flattened().iter().copied().fold(LEAST_PEAK, larger);
        let shared_peak = if self.is_one_block { superblock_peak } else { LEAST_PEAK };
        let mut tops = PerGroup::default();
        for (tops, peaks) in tops.iter_mut().zip(&peaks[..C::OCTETS]) {
            for group in 0..8 {
                let other_half = if C::GROUP == 16 { group ^ 1 } else { group };
                let block_peak = larger(larger(peaks[group], peaks[other_half]), shared_peak);
                tops[group] = block_peak / (block_peak / peaks[group]).min(self.most_divisions).floor();
            }
        }
        tops
    }
}
