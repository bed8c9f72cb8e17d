//! Steps on scores that both fast kernels take.

use crate::Isa;
use crate::simd::math::exp;
use crate::simd::{Floats, Simd, dispatch};
use std::f32::consts::{LN_2, LOG2_E};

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

/// Replaces each `x`, which is at most 0, with `e^x`.
///
/// This is shorter than [`exp`], which has to cover every argument. It goes step by step through several vectors,
/// because one is a chain of dependent instructions too long for the CPU to overlap.
#[inline(always)]
pub fn exp_of_negatives<S: Simd, const N: usize>(s: S, x: &mut [S::F32; N]) {
    // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // A minimax polynomial for 2^r on [-1/2, 1/2], good to 1e-7.
    const POLYNOMIAL: [f32; 6] = [1.326_472_7e-3, 9.671_513e-3, 5.550_733_6e-2, 0.240_222_42, LN_2 - 1.8e-7, 1.0];

    let (mut power, mut sum) = (*x, [s.splat(POLYNOMIAL[0]); N]);
    for i in 0..N {
        let clamped = s.splat(-88.0).max(x[i]);
        power[i] = clamped.mul_add(s.splat(LOG2_E), s.splat(ROUNDER));
        x[i] = clamped.mul_add(s.splat(LOG2_E), s.splat(ROUNDER) - power[i]);
    }
    for &coefficient in &POLYNOMIAL[1..] {
        for i in 0..N {
            sum[i] = sum[i].mul_add(x[i], s.splat(coefficient));
        }
    }
    for i in 0..N {
        x[i] = sum[i] * power[i].low_bits_as_exponent();
    }
}

/// How many vectors go through [`exp_of_negatives`] together.
pub const EXP_VECTORS: usize = 4;

/// Replaces `scores` with `e^(score - max)`, taking `max` in turn. Returns the sums of the vectors that took each.
#[inline(always)]
pub fn exponentiate<S: Simd>(s: S, scores: &mut [f32], max: [S::F32; EXP_VECTORS]) -> [S::F32; EXP_VECTORS] {
    let mut totals = [s.zero(); EXP_VECTORS];
    for scores in scores.chunks_exact_mut(EXP_VECTORS * S::LANES) {
        let mut weights = max;
        for v in 0..EXP_VECTORS {
            weights[v] = s.read(&scores[v * S::LANES..], 0.0) - max[v];
        }
        exp_of_negatives(s, &mut weights);
        for v in 0..EXP_VECTORS {
            s.write(weights[v], &mut scores[v * S::LANES..]);
            totals[v] = totals[v] + weights[v];
        }
    }
    totals
}

/// Raises each of `max` to the largest of every [`EXP_VECTORS`]th vector of the scores.
#[inline(always)]
pub fn raise_max<S: Simd>(s: S, scores: &[f32], max: &mut [S::F32; EXP_VECTORS]) {
    for scores in scores.chunks_exact(EXP_VECTORS * S::LANES) {
        for (v, max) in max.iter_mut().enumerate() {
            *max = s.read(&scores[v * S::LANES..], 0.0).max(*max);
        }
    }
}

/// Hides what follows the first `len` scores, up to a length that [`exponentiate`] takes.
pub fn pad(isa: Isa, scores: &mut [f32], len: usize) -> &mut [f32] {
    let padded = &mut scores[..len.next_multiple_of(EXP_VECTORS * isa.lanes())];
    padded[len..].fill(f32::NEG_INFINITY);
    padded
}

/// Replaces one query's scores, which are padded, with `e^(score - max)`. Returns the maximum and their sum.
pub fn exponentiate_row(isa: Isa, scores: &mut [f32]) -> (f32, f32) {
    #[inline(always)]
    fn kernel<S: Simd>(s: S, scores: &mut [f32]) -> (f32, f32) {
        let mut max = [s.splat(NO_MAX); EXP_VECTORS];
        raise_max(s, scores, &mut max);
        let max = max[0].max(max[1]).max(max[2].max(max[3])).max_lane();
        let [a, b, c, d] = exponentiate(s, scores, [s.splat(max); EXP_VECTORS]);
        (max, ((a + b) + (c + d)).sum_lanes())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_of_negatives_is_close_and_keeps_the_edges() {
        for isa in Isa::available() {
            let exp_of = |x: f32| {
                dispatch!(isa, s => {
                    let mut vectors = [s.splat(x)];
                    exp_of_negatives(s, &mut vectors);
                    let mut out = [0.0];
                    s.write(vectors[0], &mut out);
                    out[0]
                })
            };
            for x in (-2000..0).map(|i| i as f32 * 0.01) {
                let error = f64::from(exp_of(x)) / f64::from(x).exp() - 1.0;
                // Without a fused multiply, the error grows with the argument.
                assert!(error.abs() < 3e-7 - 1e-7 * f64::from(x), "{isa:?} at {x}: {error}");
            }
            assert_eq!([f32::NEG_INFINITY, f32::MIN, 0.0].map(exp_of), [0.0, 0.0, 1.0]);
            assert!(exp_of(f32::NAN).is_nan());
        }
    }
}
