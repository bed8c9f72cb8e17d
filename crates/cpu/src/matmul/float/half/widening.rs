//! Dot products with `fmlal`, which multiplies halves exactly and sums in `f32`.
//!
//! ```text
//! scale  = the power of two that brings the token's peak just under the largest half
//! result = scale * Σ row[i] * half(token[i] / scale)
//! ```
//!
//! ggml has no scale, so it overflows on a large token and loses a small one's bits. Otherwise it rounds alike.

use super::ORDINARY_ENERGY;
use super::dot::{Apart, Halves, Method, Run, Values, run_start};
use super::runs::narrow;
use crate::matmul::arm::registers::unrolled;
use crate::simd::Fhm;
use bytemuck::{Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;

impl Method for Fhm {
    fn round<'a>(self, token: Values, runs: &'a mut [Run], _: &'a mut [Apart]) -> Option<Halves<'a>> {
        // As integers, NaN and infinity are above every finite magnitude.
        let peak_of = |run| token.run(run).as_flattened().iter().fold(0, |peak, value| value.abs().to_bits().max(peak));
        let peak = f32::from_bits((0..runs.len()).map(peak_of).max()?);
        if !ORDINARY_ENERGY.contains(&(peak * peak)) {
            return None;
        }
        let inverse = f32::from_bits((65504.0 / peak).to_bits() & f32::INFINITY.to_bits());
        for (index, run) in runs.iter_mut().enumerate() {
            *run = Run { halves: narrow(&token.run(index), [inverse; 8]), scales: cast([inverse.recip(); 8]) };
        }
        Some(Halves { runs, apart: &[], least: 0.0 })
    }

    /// It gives up on sums that are not finite, since an infinite weight may have met a zero that the token lacks.
    #[inline(always)]
    unsafe fn dot(self, rows: [*const u16; 4], depth: usize, token: &Halves) -> (float32x4_t, uint32x4_t) {
        let mut sums = [[[float32x4_t::zeroed(); 2]; 2]; 4];
        // SAFETY: the caller's promise.
        unsafe {
            for (index, run) in token.runs.iter().enumerate() {
                let rows = rows.map(|row| row.add(run_start(index, depth)).cast::<[uint16x8_t; 2]>());
                unrolled!(step < 4 => {
                    unrolled!(row < 4 => {
                        let weights = rows[row].add(step).read_unaligned();
                        unrolled!(i < 2 => {
                            self.add_products(&mut sums[row][i], weights[i], run.halves[2 * step + i]);
                        });
                    });
                });
            }
            let [a, b, c, d] = sums.map(|[[a, b], [c, d]]| vaddq_f32(vaddq_f32(a, b), vaddq_f32(c, d)));
            let totals = vmulq_f32(vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)), token.runs[0].scales[0]);
            (totals, vcaltq_f32(totals, vdupq_n_f32(f32::INFINITY)))
        }
    }
}

impl Fhm {
    #[inline(always)]
    fn add_products(self, [low, high]: &mut [float32x4_t; 2], weights: uint16x8_t, input: uint16x8_t) {
        // SAFETY: `self` proves the instructions, which touch only registers.
        unsafe {
            asm!(
                ".arch_extension fp16fml",
                "fmlal {low:v}.4s, {weights:v}.4h, {input:v}.4h",
                "fmlal2 {high:v}.4s, {weights:v}.4h, {input:v}.4h",
                low = inout(vreg) *low, high = inout(vreg) *high, weights = in(vreg) weights, input = in(vreg) input,
                options(nomem, nostack, preserves_flags),
            );
        }
    }
}
