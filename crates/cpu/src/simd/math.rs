//! Functions of vectors.

use super::{Floats, Simd};
use std::f32::consts::LOG2_E;

macro_rules! addends {
    ($($value:expr),*) => { &[$([$value; 4]),*] };
}

/// `e^x` within three units in the last place. It gives 0 below about -87.7, and infinity above about 88.4.
#[inline(always)]
pub fn exp<S: Simd>(s: S, x: S::F32) -> S::F32 {
    // A minimax polynomial.
    exp_from(s, x, addends![8.289_291e-3, 4.189_782e-2, 0.166_676_52, 0.499_991_5, 0.999_999_7, 1.0])
}

/// As [`exp`] within one unit in the last place, for factors whose errors would add up from token to token.
#[inline(always)]
pub fn precise_exp<S: Simd>(s: S, x: S::F32) -> S::F32 {
    exp_from(s, x, addends![1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0])
}

/// `polynomial` is close to `e^r` on `[-ln 2 / 2, ln 2 / 2]`. Its highest power comes first.
#[inline(always)]
fn exp_from<S: Simd, const N: usize>(s: S, x: S::F32, polynomial: &'static [[f32; 4]; N]) -> S::F32 {
    // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // ln 2 in two parts, the first short enough that its products are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;

    let x = s.splat(88.9).min(s.splat(-88.0).max(x));
    let rounded = x.mul_add(s.splat(LOG2_E), s.addend(&[ROUNDER; 4]));
    let n = rounded - s.splat(ROUNDER);
    let r = n.mul_add(s.splat(-LN_2_LOW), n.mul_add(s.splat(-LN_2_HIGH), x));
    let mut sum = s.splat(polynomial[0][0]);
    for coefficient in &polynomial[1..] {
        sum = sum.mul_add(r, s.addend(coefficient));
    }
    sum * rounded.low_bits_as_exponent()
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
