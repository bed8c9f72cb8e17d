//! Float helpers that vectorise on every baseline instruction set, which `f32::round`, `max` and `as` do not.

use half::f16;

/// Adding this leaves a small float's nearest integer in the low bits.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Ties go to even. Like the other roundings, it needs `|x| < 2^22`.
#[inline(always)]
pub fn round_even(x: f32) -> f32 {
    (x + ROUNDER) - ROUNDER
}

/// Ties go away from zero.
#[inline(always)]
pub fn round_away(x: f32) -> f32 {
    let even = round_even(x.abs());
    (even + if x.abs() - even == 0.5 { 1.0 } else { 0.0 }).copysign(x)
}

#[inline(always)]
pub fn floor(x: f32) -> f32 {
    let nearest = round_even(x);
    nearest - if nearest > x { 1.0 } else { 0.0 }
}

/// The low bits of the integer nearest to `x`, in two's complement.
#[inline(always)]
pub fn low_bits(x: f32) -> u16 {
    (x + ROUNDER).to_bits() as u16
}

/// [`low_bits`] of a product that is not rounded first.
#[inline(always)]
pub fn low_bits_of_product(a: f32, b: f32) -> u16 {
    a.mul_add(b, ROUNDER).to_bits() as u16
}

/// `b` if `a` is NaN.
#[inline(always)]
pub fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// `b` if `a` is NaN.
#[inline(always)]
pub fn min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// `low` if `x` is NaN.
#[inline(always)]
pub fn clamp(x: f32, low: f32, high: f32) -> f32 {
    min(max(x, low), high)
}

/// Zero for zero.
#[inline(always)]
pub fn inverse(x: f32) -> f32 {
    if x == 0.0 { 0.0 } else { 1.0 / x }
}

/// The nearest finite half.
pub fn saturate(x: f32) -> f16 {
    f16::from_f32(clamp(x, -65504.0, 65504.0))
}

/// Folds a multiple of eight values in eight lanes, then merges the lanes.
#[inline(always)]
fn reduce(values: &[f32], start: f32, term: impl Fn(f32) -> f32, merge: impl Fn(f32, f32) -> f32) -> f32 {
    let mut lanes = [start; 8];
    for chunk in values.as_chunks::<8>().0 {
        for i in 0..8 {
            lanes[i] = merge(term(chunk[i]), lanes[i]);
        }
    }
    let lanes: [f32; 4] = std::array::from_fn(|i| merge(lanes[i], lanes[i + 4]));
    merge(merge(lanes[0], lanes[2]), merge(lanes[1], lanes[3]))
}

#[inline(always)]
pub fn sum_by(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, term, |a, b| a + b)
}

#[inline(always)]
pub fn largest_magnitude(values: &[f32]) -> f32 {
    reduce(values, 0.0, f32::abs, max)
}

/// The lowest and the highest value.
#[inline(always)]
pub fn range(values: &[f32]) -> (f32, f32) {
    (reduce(values, f32::MAX, |x| x, min), reduce(values, f32::MIN, |x| x, max))
}

/// The first value of the largest magnitude, with its sign.
#[inline(always)]
pub fn extreme(values: &[f32]) -> f32 {
    let (low, high) = range(values);
    if high == -low {
        return values.iter().copied().find(|x| x.abs() == high && high > 0.0).unwrap_or(0.0);
    }
    if high > -low { high } else { low }
}

/// Maps the first `N` values.
#[inline(always)]
pub fn map<T: Copy, U: Copy + Default, const N: usize>(values: &[T], f: impl Fn(T) -> U) -> [U; N] {
    let mut mapped = [U::default(); N];
    for (mapped, &value) in mapped.iter_mut().zip(&values[..N]) {
        *mapped = f(value);
    }
    mapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roundings_match_the_standard_library() {
        for x in (-1000..1000).map(|i| i as f32 / 4.0).flat_map(|x| [x.next_down(), x, x.next_up()]) {
            assert_eq!((round_even(x), round_away(x), floor(x)), (x.round_ties_even(), x.round(), x.floor()), "{x}");
            assert_eq!(low_bits(x) as i16, x.round_ties_even() as i16);
        }
    }

    #[test]
    fn the_first_extreme_wins_a_tie() {
        assert_eq!(extreme(&[1.0, -2.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0]), -2.0);
        assert_eq!(extreme(&[1.0, 2.0, -2.0, 0.0, 0.0, 0.0, 0.0, 0.0]), 2.0);
        assert_eq!(extreme(&[-0.0; 8]).to_bits(), 0);
    }
}
