//! F16 weights on 64-bit ARM, without widening each one. The input is rounded to 11 bits, as ggml rounds it.
//!
//! `fcvtl` widens four values and takes two turns of one vector unit, or four times as long as their multiply-add. With
//! a few tokens that is all the time there is, so [`dot`] multiplies halves as they lie. With many it is paid only once,
//! and [`panel`] goes past the pace of `f32` instead.
//!
//! Narrow floats cannot hold every operand. Each kernel says which results it gives up on, and [`widened_dot`] makes those.
//! That depends on their own row and token alone.

pub mod dot;
pub mod panel;
mod runs;
mod split;
mod widening;

use super::format::has_loadable_rows;
use crate::Isa;
use crate::matmul::Product;
use crate::simd::{Floats, NEON, Simd};
use half::f16;
use std::ops::RangeInclusive;

/// The sums of a token's squares at which no scale, product or sum here leaves the normal floats.
const ORDINARY_ENERGY: RangeInclusive<f32> = 1e-24..=1e30;

/// Whether the rows are dense, and long and many enough to pay for rounding the tokens.
fn suits(isa: Isa, product: &Product) -> bool {
    let Product { depth, outputs, weight_type, weight_strides: [step, _], .. } = *product;
    has_loadable_rows(isa, weight_type, depth, step) && depth >= dot::RUN && outputs >= 32
}

/// One result, all in `f32`.
///
/// # Safety
/// The row and the token have `depth` elements.
#[inline(never)]
unsafe fn widened_dot(row: *const u16, token: *const f32, depth: usize) -> f32 {
    let (mut sums, whole) = ([NEON.zero(); 4], depth / 16 * 16);
    // SAFETY: the caller's promise.
    unsafe {
        for first in (0..whole).step_by(16) {
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum = NEON.load_f16(row.add(first + 4 * i)).mul_add(NEON.load(token.add(first + 4 * i)), *sum);
            }
        }
        let product = |i| f16::from_bits(row.add(i).read_unaligned()).to_f32_const() * token.add(i).read_unaligned();
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum_lanes() + (whole..depth).map(product).sum::<f32>()
    }
}
