//! Brings any token into the range where its scales can neither overflow nor lose bits.
//!
//! A huge or tiny token is multiplied by a power of two before it is quantised, and its results are divided by it.
//! Bytes cannot hold NaN or infinity, so a token that has one is multiplied as zeros, and its results become NaN.

use crate::Isa;
use crate::matmul::formats::PART;
use crate::matmul::kernel::Task;
use crate::simd::dispatch;

/// The exponents of the peaks that need no help. Others move only this far, which leaves the most room to the weights.
const ORDINARY_EXPONENTS: [i64; 2] = [-20, 60];

/// What a token's results must be multiplied by: 1, unless the token is to go through [`divide`].
pub fn factor(isa: Isa, token: &[f32]) -> f64 {
    // As integers, NaN and infinity are above every finite magnitude.
    let peak = dispatch!(isa, _s => {
        // Several maxima, so that none waits for the last.
        let (mut peaks, (parts, rest)) = ([0; PART], token.as_chunks::<PART>());
        for part in parts {
            for i in 0..PART {
                peaks[i] = peaks[i].max(part[i].abs().to_bits());
            }
        }
        f32::from_bits(rest.iter().map(|value| value.abs().to_bits()).chain(peaks).fold(0, u32::max))
    });
    if !peak.is_finite() {
        return f64::NAN;
    }
    // No `f32` is subnormal as an `f64`, so the exponent can be read from the bits.
    const BIAS: i64 = 1023;
    let exponent = if peak == 0.0 { 0 } else { (f64::from(peak).to_bits() >> 52) as i64 - BIAS };
    let excess = exponent - exponent.clamp(ORDINARY_EXPONENTS[0], ORDINARY_EXPONENTS[1]);
    f64::from_bits(((excess + BIAS) as u64) << 52)
}

/// Copies `values` to `out`, without their token's `factor`.
pub fn divide(values: &[f32], factor: f64, out: &mut [f32]) {
    let inverse = factor.recip();
    for (out, &value) in out.iter_mut().zip(values) {
        *out = if factor.is_nan() { 0.0 } else { (f64::from(value) * inverse) as f32 };
    }
}

/// Gives a task's results their tokens' factors back.
pub fn restore_range(task: &Task) {
    let factors = task.input.factors.get(task.tokens.clone()).unwrap_or_default();
    for (token, &factor) in task.own_tokens().iter().zip(factors).filter(|(_, factor)| **factor != 1.0) {
        for result in task.rows.clone().map(|row| token.output().wrapping_add(row)) {
            // SAFETY: the result is this task's to write.
            unsafe { result.write_unaligned((f64::from(result.read_unaligned()) * factor) as f32) };
        }
    }
}
