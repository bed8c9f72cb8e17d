//! Finds the scales and codes with the least weighted squared error.
//!
//! Every search takes the same steps. It tries several scales for each group and refits each by least squares. The
//! largest fit sets the block's scale. Each group then takes the multiple of it whose real error is lowest, which
//! often is not the nearest, and the block's scale is refitted to those. Trials run side by side in vector lanes.

pub mod centred;
pub mod codebook;
pub mod offset;

pub use centred::{Integers, Levels};

use crate::numbers::{clamp, inverse, largest_magnitude, map, max, sum_by};

/// The values to encode, and how much each one's squared error counts.
#[derive(Clone, Copy)]
pub struct Target<const N: usize> {
    values: [f32; N],
    weights: [f32; N],
}

/// A run of a [`Target`] that shares a scale.
#[derive(Clone, Copy)]
struct Group<'a> {
    values: &'a [f32],
    weights: &'a [f32],
}

impl<const N: usize> Target<N> {
    /// Beyond the reach of every searched format, and small enough that sums of squares stay finite.
    const LIMIT: f32 = 1e9;
    /// Values of no importance still get sensible codes, and no sum of weights is zero.
    const LEAST_IMPORTANCE: f32 = 1e-7;

    pub fn new(values: &[f32], importance: Option<&[f32]>) -> Self {
        let values: [f32; N] = map(values, |x| if x.is_nan() { 0.0 } else { clamp(x, -Self::LIMIT, Self::LIMIT) });
        // Large weights matter more to a model than their share of the error says, and least squares shrinks them.
        let per_variance = 1.0 / max(2.0 * sum_by(&values, |x| x * x) / N as f32, 1e-30);
        let mut weights: [f32; N] = map(&values, |x| (1.0 + x * x * per_variance).sqrt());
        if let Some(importance) = importance {
            let unit = inverse(largest_magnitude(importance));
            for (weight, importance) in weights.iter_mut().zip(&importance[..N]) {
                *weight *= clamp(importance * unit, Self::LEAST_IMPORTANCE, 1.0);
            }
        }
        Self { values, weights }
    }

    #[inline(always)]
    fn groups<const GROUPS: usize>(&self) -> [Group<'_>; GROUPS] {
        let all = Group { values: &self.values, weights: &self.weights };
        std::array::from_fn(|i| all.part(i, N / GROUPS))
    }
}

impl Group<'_> {
    /// One of the runs of `len` values that make up the group.
    #[inline(always)]
    fn part(self, index: usize, len: usize) -> Self {
        Self { values: &self.values[index * len..][..len], weights: &self.weights[index * len..][..len] }
    }

    /// Each value with its weight.
    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = (f32, f32)> {
        self.values.iter().copied().zip(self.weights.iter().copied())
    }
}

/// Whether `cost` is lower by more than rounding noise. Groups with several exact fits then all take the same one.
#[inline(always)]
fn beats(cost: f32, other: f32) -> bool {
    cost + 1e-6 * cost.abs() < other
}

/// The index of the first cost that none beats. A NaN never wins.
#[inline(always)]
fn cheapest<const N: usize>(costs: [f32; N]) -> usize {
    let lowest = costs.iter().fold(f32::INFINITY, |lowest, &cost| crate::numbers::min(cost, lowest));
    let ties = (0..N).fold(0u32, |ties, i| ties | u32::from(!beats(lowest, costs[i]) & !costs[i].is_nan()) << i);
    ties.trailing_zeros() as usize % N
}

/// A block scale as a half holds it. Halves are sparse near zero, where rounding down would clip the largest group.
fn covering(scale: f32) -> f32 {
    let nearest = crate::numbers::saturate(scale);
    let clips = nearest.to_f32().abs() < 0.995 * scale.abs() && scale.abs() < 1.0;
    half::f16::from_bits(nearest.to_bits() + u16::from(clips)).to_f32()
}
