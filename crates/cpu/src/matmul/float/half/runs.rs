//! Dot products for cores that multiply halves only into halves. Eight products are summed before one widening.
//!
//! ```text
//! for each run of eight vectors, in each lane:
//!     even = w0 * h0 + w2 * h2 + w4 * h4 + w6 * h6         in f16
//!     odd  = w1 * h1 + w3 * h3 + w5 * h5 + w7 * h7
//!     sum += scale * widen(even + odd)                     in f32
//! for each value that was set apart:  sum += value * widen(its weight)
//! ```
//!
//! | Danger | Answer |
//! |---|---|
//! | Overflow | A lane's `scale` is a power of two that keeps the sum of its `abs(h)` under 0.995, so no sum passes the largest weight |
//! | Rounding at every step | Two chains of four round a product at most five times, and one chain would up to eight |
//! | An outlier, whose roundings no others even out, and which swallows what is added to it | Values over four times the token's root mean square are set apart |
//! | A small value that the scale makes subnormal | It is set apart too, if ggml would keep more of it |
//! | Weights so small that the sums are subnormal | The noise of that is known from the scales. A result that is not far above it is given up |

use super::ORDINARY_ENERGY;
use super::dot::{Apart, Halves, Method, Run, Values, run_start};
use crate::matmul::arm::registers::unrolled;
use crate::simd::{Dotprod, widen_f16};
use bytemuck::{Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;

/// The least normal half, and the least value that does not round to a zero.
const LEAST_NORMAL: f32 = 1.0 / (1 << 14) as f32;
const LEAST_KEPT: f32 = 1.0 / (1 << 25) as f32;
/// A lane's nine roundings of subnormals add noise of under 2⁻²⁴ of its scale. A result is 2¹³ times that or more.
const LEAST_RESULT: f32 = 1.0 / (1 << 11) as f32;

impl Method for Dotprod {
    fn round<'a>(self, token: Values, runs: &'a mut [Run], apart: &'a mut [Apart]) -> Option<Halves<'a>> {
        let energy = Some(token.energy()).filter(|energy| ORDINARY_ENERGY.contains(energy))?;
        let top = 4.0 * (energy / token.depth() as f32).sqrt();
        let (mut count, mut squares) = (0, [0.0; 8]);
        for (index, run) in runs.iter_mut().enumerate() {
            let (mut values, mut totals) = (token.run(index), [0.0; 8]);
            for vector in &values {
                for lane in 0..8 {
                    totals[lane] += if vector[lane].abs() > top { 0.0 } else { vector[lane].abs() };
                }
            }
            // The exponent alone is over half of a number. A lane of zeros gets a scale of zero, and a finite inverse.
            let scales = totals.map(|total| f32::from_bits((2.02 * total).to_bits() & f32::INFINITY.to_bits()));
            let inverses = scales.map(|scale| f32::from_bits(2 * 1f32.to_bits() - scale.to_bits()));
            let floors = scales.map(|scale| if scale > 1.0 { scale * LEAST_NORMAL } else { 0.0 });
            let is_apart = |size: f32, floor: f32| (size > top) | ((size < floor) & (size > LEAST_KEPT));
            let mut any = [0; 8];
            for vector in &values {
                for lane in 0..8 {
                    any[lane] |= u32::from(is_apart(vector[lane].abs(), floors[lane])).wrapping_neg();
                }
            }
            for lane in (0..8).filter(|&lane| any[lane] != 0) {
                for (i, vector) in values.iter_mut().enumerate() {
                    if is_apart(vector[lane].abs(), floors[lane]) {
                        let column = u32::try_from(run_start(index, token.depth()) + 8 * i + lane).ok()?;
                        *apart.get_mut(count)? = Apart { column, value: std::mem::take(&mut vector[lane]) };
                        count += 1;
                    }
                }
            }
            *run = Run { halves: narrow(&values, inverses), scales: cast(scales) };
            for lane in 0..8 {
                squares[lane] += scales[lane] * scales[lane];
            }
        }
        Some(Halves { runs, apart: &apart[..count], least: LEAST_RESULT * squares.iter().sum::<f32>().sqrt() })
    }

    #[inline(always)]
    unsafe fn dot(self, rows: [*const u16; 4], depth: usize, token: &Halves) -> (float32x4_t, uint32x4_t) {
        let mut sums = [float32x4_t::zeroed(); 4];
        // SAFETY: the caller's promise.
        unsafe {
            for (index, run) in token.runs.iter().enumerate() {
                let rows = rows.map(|row| row.add(run_start(index, depth)).cast::<[uint16x8_t; 2]>());
                let mut chains = [[uint16x8_t::zeroed(); 2]; 4];
                unrolled!(step < 4 => {
                    let weights = rows.map(|row| row.add(step).read_unaligned());
                    unrolled!(row < 4 => {
                        unrolled!(i < 2 => {
                            let sum = (step > 0).then_some(chains[row][i]);
                            chains[row][i] = self.multiply_halves(weights[row][i], run.halves[2 * step + i], sum);
                        });
                    });
                });
                let widened = chains.map(|chains| self.widen_sum(chains));
                unrolled!(i < 2 => {
                    unrolled!(row < 4 => {
                        sums[row] = vfmaq_f32(sums[row], widened[row][i], run.scales[i]);
                    });
                });
            }
            let (first, last) = (vpaddq_f32(sums[0], sums[1]), vpaddq_f32(sums[2], sums[3]));
            let mut totals = vpaddq_f32(first, last);
            for &Apart { column, value } in token.apart {
                let weight = |row: usize| u64::from(rows[row].add(column as usize).read_unaligned()) << (16 * row);
                totals = vfmaq_n_f32(totals, widen_f16(cast(weight(0) | weight(1) | weight(2) | weight(3))), value);
            }
            // A total is often small by chance, and seldom with both of its halves.
            let sizes = vaddq_f32(vpaddq_f32(vabsq_f32(first), vabsq_f32(last)), vabsq_f32(totals));
            // An infinite weight may have met a zero that the token lacks.
            let is_finite = vcltq_f32(sizes, vdupq_n_f32(f32::INFINITY));
            (totals, vandq_u32(vcgeq_f32(sizes, vdupq_n_f32(token.least)), is_finite))
        }
    }
}

impl Dotprod {
    /// `weights * input`, plus any `sum`.
    #[inline(always)]
    fn multiply_halves(self, weights: uint16x8_t, input: uint16x8_t, sum: Option<uint16x8_t>) -> uint16x8_t {
        let result;
        // SAFETY: `self` proves the instructions, which touch only registers.
        unsafe {
            match sum {
                None => asm!(
                    ".arch_extension fp16",
                    "fmul {:v}.8h, {:v}.8h, {:v}.8h",
                    lateout(vreg) result, in(vreg) weights, in(vreg) input,
                    options(nomem, nostack, preserves_flags),
                ),
                Some(sum) => asm!(
                    ".arch_extension fp16",
                    "fmla {:v}.8h, {:v}.8h, {:v}.8h",
                    inout(vreg) sum => result, in(vreg) weights, in(vreg) input,
                    options(nomem, nostack, preserves_flags),
                ),
            }
        }
        result
    }

    #[inline(always)]
    fn widen_sum(self, [even, odd]: [uint16x8_t; 2]) -> [float32x4_t; 2] {
        let sum;
        // SAFETY: `self` proves the instruction, which touches only registers.
        unsafe {
            asm!(
                ".arch_extension fp16",
                "fadd {:v}.8h, {:v}.8h, {:v}.8h",
                lateout(vreg) sum, in(vreg) even, in(vreg) odd,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        crate::simd::widen_eight_f16(sum)
    }
}

/// The nearest halves to each lane's values times its factor.
#[inline(always)]
pub fn narrow(values: &[[f32; 8]; 8], factors: [f32; 8]) -> [uint16x8_t; 8] {
    let ([low_factors, high_factors], mut all) = (cast(factors), [uint16x8_t::zeroed(); 8]);
    for (halves, &vector) in all.iter_mut().zip(values) {
        let [low, high] = cast(vector);
        // SAFETY: the instructions are part of NEON, and touch only registers.
        unsafe {
            asm!(
                "fcvtn {0:v}.4h, {1:v}.4s",
                "fcvtn2 {0:v}.8h, {2:v}.4s",
                out(vreg) *halves, in(vreg) vmulq_f32(low, low_factors), in(vreg) vmulq_f32(high, high_factors),
                options(pure, nomem, nostack, preserves_flags),
            );
        }
    }
    all
}
