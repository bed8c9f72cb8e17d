//! The first Mamba, which has thousands of heads of one short row, and a rate of decay for each element of that row.
//!
//! ```text
//! for each token:
//!     steps = softplus(the band's steps)
//!     for each head of the band:
//!         row    = row * exp(step * rates) + step * value * key
//!         output = row · query
//! ```
//!
//! - A head has too little work to pay for finding its operands, or for a softplus of its own, so a band shares both.
//! - Tokens are the outer loop, so the heads' chains of work run side by side, and read whole cache lines of a token.

use super::layer::{Layer, Sizes};
use crate::Isa;
use crate::simd::math::precise_exp;
use crate::simd::{Floats, Simd, dispatch};
use std::ops::Range;

/// The most heads in a band, which is whole vectors.
pub const BAND: usize = 64;

pub fn run(isa: Isa, layer: &Layer, band: Range<usize>, sequence: usize) {
    dispatch!(isa, s => run_in(s, layer, band, sequence))
}

#[inline(always)]
fn run_in<S: Simd>(s: S, layer: &Layer, band: Range<usize>, sequence: usize) {
    let (Sizes { depth, len, tokens, .. }, first) = (layer.sizes, layer.head(band.start, sequence));
    for token in 0..tokens {
        let mut steps = [0.0; BAND];
        for (step, head) in steps.iter_mut().zip(band.clone()) {
            // SAFETY: the element lies in an operand.
            *step = unsafe { layer.gain.row_ptr([head, token, sequence]).cast::<f32>().read() };
        }
        softplus(s, &mut steps, band.len());
        let (key, query) = (first.key.at(token).as_ptr(), first.query.at(token).as_ptr());
        let (mut from, mut to) =
            (layer.state(band.start, sequence, token), layer.state(band.start, sequence, token + 1));
        let mut output = first.output(token);
        for (&step, head) in steps.iter().zip(band.clone()) {
            let values = layer.value.row_ptr([head, token, sequence]).cast::<f32>();
            let rates = layer.decay.row_ptr([head, 0, 0]).cast::<f32>();
            for row in 0..len {
                // SAFETY: the band's rows follow each other, as do its outputs. Rows are whole vectors.
                unsafe {
                    let (amount, mut sum) = (s.splat(values.add(row).read() * step), s.zero());
                    for at in (0..depth / S::LANES).map(|vector| vector * S::LANES) {
                        let decay = precise_exp(s, s.load(rates.add(at)) * s.splat(step));
                        let state = s.load(from.add(at)).mul_add(decay, s.load(key.add(at)) * amount);
                        state.store(to.add(at));
                        sum = state.mul_add(s.load(query.add(at)), sum);
                    }
                    output.write(sum.sum_lanes());
                    (from, to, output) = (from.add(depth), to.add(depth), output.add(1));
                }
            }
        }
    }
}

/// `ln(1 + e^x)` of at least the first `count` values, as `max(x, 0) + 2 atanh(z)`, where `z = 1 / (2 e^|x| + 1)`.
#[inline(always)]
fn softplus<S: Simd>(s: S, values: &mut [f32; BAND], count: usize) {
    for values in values.chunks_exact_mut(S::LANES).take(count.div_ceil(S::LANES)) {
        let x = s.read(values, 0.0);
        let small = precise_exp(s, s.zero() - x.abs());
        let z = small / (small + s.splat(2.0));
        // The square of a tiny z would be subnormal, and adds nothing. No z exceeds a third, so eight terms suffice.
        let floored = s.splat(1e-6).max(z);
        let mut series = s.splat(2.0 / 15.0);
        for coefficient in [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0] {
            series = series.mul_add(floored * floored, s.splat(coefficient));
        }
        s.write(series.mul_add(z, s.zero().max(x)), values);
    }
}
