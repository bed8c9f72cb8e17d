//! Functions of vectors.

use super::{Floats, Simd};
use std::f32::consts::LOG2_E;

macro_rules! addends {
    ($($value:expr),*) => { &[$([$value; 4]),*] };
}

/// A minimax polynomial for `e^r` on `[-ln 2 / 2, ln 2 / 2]`. Its highest power comes first.
const SHORT: &[[f32; 4]; 6] = addends![8.289_291e-3, 4.189_782e-2, 0.166_676_52, 0.499_991_5, 0.999_999_7, 1.0];
/// The same for `e^-r`.
const MIRRORED: &[[f32; 4]; 6] = addends![-SHORT[0][0], SHORT[1][0], -SHORT[2][0], SHORT[3][0], -SHORT[4][0], 1.0];

/// `e^x` within three units in the last place. It gives 0 below about -87.7, and infinity above about 88.4.
#[inline(always)]
pub fn exp<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let ([fraction], [power]) = exp_factors(s, 1.0, [x], SHORT);
    fraction * power
}

/// As [`exp`] within one unit in the last place, for factors whose errors would add up from token to token.
#[inline(always)]
pub fn precise_exp<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let series = addends![1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let ([fraction], [power]) = exp_factors(s, 1.0, [x], series);
    fraction * power
}

/// `1 + e^-x`, which a sigmoid divides by.
#[inline(always)]
pub fn one_plus_exp_of_minus<S: Simd, const N: usize>(s: S, x: [S::F32; N]) -> [S::F32; N] {
    let (mut sums, powers) = exp_factors(s, -1.0, x, MIRRORED);
    for i in 0..N {
        sums[i] = sums[i].mul_add(powers[i], s.addend(&[1.0; 4]));
    }
    sums
}

/// `e^(sign * x)` as a number near 1 and a power of two. `polynomial` is close to `e^(sign * r)`.
///
/// It goes step by step through the vectors. Left to interleave them, the compiler would run out of registers.
#[inline(always)]
fn exp_factors<S: Simd, const N: usize, const TERMS: usize>(
    s: S,
    sign: f32,
    mut x: [S::F32; N],
    polynomial: &'static [[f32; 4]; TERMS],
) -> ([S::F32; N], [S::F32; N]) {
    // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // ln 2 in two parts, the first short enough that its products are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;

    let (least, most) = if sign > 0.0 { (-88.0, 88.9) } else { (-88.9, 88.0) };
    let (mut sums, mut powers) = ([s.splat(polynomial[0][0]); N], x);
    for i in 0..N {
        x[i] = s.splat(most).min(s.splat(least).max(x[i]));
        let rounded = x[i].mul_add(s.splat(sign * LOG2_E), s.addend(&[ROUNDER; 4]));
        let n = rounded - s.splat(ROUNDER);
        x[i] = n.mul_add(s.splat(-sign * LN_2_LOW), n.mul_add(s.splat(-sign * LN_2_HIGH), x[i]));
        powers[i] = rounded.low_bits_as_exponent();
    }
    for coefficient in &polynomial[1..] {
        for i in 0..N {
            sums[i] = sums[i].mul_add(x[i], s.addend(coefficient));
        }
    }
    (sums, powers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Isa, MAX_LANES, dispatch};

    fn exp_of(isa: Isa, x: f32) -> f32 {
        dispatch!(isa, s => { let mut out = [0.0]; s.write(exp(s, s.splat(x)), &mut out); out[0] })
    }

    #[test]
    fn exp_is_close_and_keeps_the_edges() {
        for isa in Isa::available() {
            for x in (-8700..8800).map(|i| i as f32 * 0.01) {
                let error = f64::from(exp_of(isa, x)) / f64::from(x).exp() - 1.0;
                assert!(error.abs() < 3.0 * f64::from(f32::EPSILON), "{isa:?} at {x}: {error}");
            }
            assert_eq!([f32::NEG_INFINITY, 0.0, 100.0].map(|x| exp_of(isa, x)), [0.0, 1.0, f32::INFINITY]);
            assert!(exp_of(isa, f32::NAN).is_nan());
        }
    }

    #[test]
    fn a_sigmoids_divisor_is_as_close() {
        for isa in Isa::available() {
            let divisor = |x: f32| {
                let mut out = [0.0];
                dispatch!(isa, s => s.write(one_plus_exp_of_minus(s, [s.zero(), s.splat(x)])[1], &mut out));
                out[0]
            };
            for x in (-8800..9000).map(|i| i as f32 * 0.01) {
                let error = f64::from(divisor(x)) / (1.0 + f64::from(-x).exp()) - 1.0;
                assert!(error.abs() < 3.0 * f64::from(f32::EPSILON), "{isa:?} at {x}: {error}");
            }
            assert_eq!([f32::INFINITY, 0.0, -100.0].map(divisor), [1.0, 2.0, f32::INFINITY]);
            assert!(divisor(f32::NAN).is_nan());
        }
    }

    #[test]
    fn precise_exp_is_closer() {
        for isa in Isa::available() {
            for x in (-8700..8800).map(|i| i as f32 * 0.01) {
                let found = dispatch!(isa, s => precise_exp(s, s.splat(x)).max_lane());
                let error = f64::from(found) / f64::from(x).exp() - 1.0;
                assert!(error.abs() < f64::from(f32::EPSILON), "{isa:?} at {x}: {error}");
            }
        }
    }

    #[inline(always)]
    fn check_transpose<S: Simd>(s: S) {
        let mut values: Vec<f32> = (0..S::LANES * S::LANES).map(|i| i as f32).collect();
        let mut rows = [s.zero(); MAX_LANES];
        for (row, values) in rows.iter_mut().zip(values.chunks(S::LANES)) {
            *row = s.read(values, 0.0);
        }
        s.transpose(&mut rows);
        for (row, values) in rows.iter().zip(values.chunks_mut(S::LANES)) {
            s.write(*row, values);
        }
        assert!(values.iter().enumerate().all(|(i, &value)| value as usize == i % S::LANES * S::LANES + i / S::LANES));
    }

    #[test]
    fn transpose_swaps_rows_and_columns() {
        Isa::available().for_each(|isa| dispatch!(isa, s => check_transpose(s)));
    }
}
