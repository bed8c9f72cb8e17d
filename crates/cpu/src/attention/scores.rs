//! Steps on scores that both fast kernels take.

use crate::Isa;
use crate::simd::math::exp;
use crate::simd::{Floats, Simd, dispatch};

/// Stands for the largest score until one is seen. It is finite, so that subtracting it from a masked score is no NaN.
pub const NO_MAX: f32 = f32::MIN;

/// `score = limit · tanh(score / limit)`, or nothing if the limit is zero.
pub fn soft_cap(isa: Isa, scores: &mut [f32], limit: f32) {
    if limit == 0.0 {
        return;
    }
    dispatch!(isa, s => {
        for scores in scores.chunks_mut(isa.lanes()) {
            let growth = exp(s, s.read(scores, 0.0) * s.splat(2.0 / limit));
            s.write(s.splat(limit) - s.splat(2.0 * limit) / (growth + s.splat(1.0)), scores);
        }
    })
}

/// Replaces one query's scores, which are whole vectors, with `e^(score - max)`. Returns the maximum and their sum.
pub fn exponentiate_row(isa: Isa, scores: &mut [f32]) -> (f32, f32) {
    #[inline(always)]
    fn kernel<S: Simd>(s: S, scores: &mut [f32]) -> (f32, f32) {
        let (mut max, mut total) = (s.splat(NO_MAX), s.zero());
        for scores in scores.chunks_exact(S::LANES) {
            max = s.read(scores, 0.0).max(max);
        }
        let max = max.max_lane();
        for scores in scores.chunks_exact_mut(S::LANES) {
            let weights = exp(s, s.read(scores, 0.0) - s.splat(max));
            s.write(weights, scores);
            total = total + weights;
        }
        (max, total.sum_lanes())
    }
    dispatch!(isa, s => kernel(s, scores))
}

/// What to multiply a query's weighted values by. A query that saw nothing gives zeros.
pub fn normalizer(total: f32) -> f32 {
    if total == 0.0 { 0.0 } else { total.recip() }
}

/// Cuts slices off the front of a thread's scratch.
pub fn carve<const N: usize>(mut scratch: &mut [f32], lens: [usize; N]) -> [&mut [f32]; N] {
    lens.map(|len| scratch.split_off_mut(..len).expect("the scratch holds the sum of the lengths"))
}
