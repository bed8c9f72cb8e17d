//! Half-precision weights as 16-bit integers, which `vpdpwssd` multiplies twice as fast as floats.
//!
//! Each span of either operand is scaled to a length just under 2^15, so that neither a code nor a dot product can
//! overflow. Together they are rounded less, on average, than ggml rounds its input to half precision.

use super::folding::step;
use crate::matmul::Product;
use crate::matmul::int8::Weights;
use crate::matmul::int8::spanwise::{Method, Step, Strip, Sums, VECTORS};
use crate::matmul::int8::stage::{CODE_WORDS, Staged};
use crate::simd::{Avx512, F32x16, Floats, Simd, prefetch};
use bytemuck::cast;
use rggml_quant::Type;
use std::arch::x86_64::*;
use std::ops::Range;

const SPAN: usize = 128;
const LANES: usize = Avx512::LANES;
const LENGTH: f32 = 32_700.0;

#[derive(Clone, Copy)]
pub struct Shorts(pub Avx512);

impl Shorts {
    /// Short rows, as in attention, gain little, and a few rows do not repay converting the input.
    pub fn suits(product: &Product) -> bool {
        let Product { weight_type, depth, outputs, .. } = *product;
        matches!(weight_type, Type::F16 | Type::BF16)
            && depth >= 2 * SPAN
            && depth.is_multiple_of(2 * LANES)
            && outputs >= 48
    }

    /// The codes, in an order that is the same for both operands, and their scale.
    #[inline(always)]
    fn convert(self, values: [F32x16; SPAN / LANES]) -> ([__m512i; 4], f32) {
        let s = self.0;
        let mut squares = [s.zero(); 2];
        for (i, value) in values.iter().enumerate() {
            squares[i % 2] = value.mul_add(*value, squares[i % 2]);
        }
        // Squares this small are lost, so values that are smaller still become zero.
        let length = ((squares[0] + squares[1]).sum_lanes() + 1e-32).sqrt();
        let factor = s.splat(LENGTH / length);
        // SAFETY: the token proves the instructions.
        unsafe {
            let mut codes = [_mm512_setzero_si512(); 4];
            for i in 0..4 {
                let (first, second) = (values[2 * i] * factor, values[2 * i + 1] * factor);
                codes[i] = _mm512_packs_epi32(_mm512_cvtps_epi32(first.0), _mm512_cvtps_epi32(second.0));
            }
            (codes, length * LENGTH.recip())
        }
    }
}

impl Method for Shorts {
    type Engine = Avx512;
    const NAME: &str = "int16";
    const SPAN: usize = SPAN;
    const HAS_OFFSET: bool = false;

    #[inline(always)]
    fn engine(self) -> Avx512 {
        self.0
    }

    #[inline(always)]
    fn quantize(self, values: &[f32], strip: &mut Strip, slot: usize) {
        let mut vectors = [self.0.zero(); SPAN / LANES];
        for (i, vector) in vectors.iter_mut().enumerate() {
            if let Some(values) = values.get(i * LANES..(i + 1) * LANES) {
                *vector = self.0.read(values, 0.0);
            }
        }
        let codes;
        (codes, strip.scales[slot]) = self.convert(vectors);
        for (step, codes) in strip.steps.iter_mut().zip(cast::<_, [[i8; 8]; 32]>(codes)) {
            step[slot] = codes;
        }
    }

    fn fill(self, weights: &Weights, rows: Range<usize>, span: usize, staged: &mut Staged, out: &mut [f32]) {
        let (s, weights) = (self.0, *weights);
        s.enable(
            #[inline(always)]
            move || {
                const WIDTH: usize = VECTORS * LANES;
                let out = &mut out[..CODE_WORDS * WIDTH + LANES];
                for lane in 0..LANES {
                    let row = &weights.row((rows.start + lane).min(rows.end - 1))[2 * span * SPAN..];
                    let mut vectors = [s.zero(); SPAN / LANES];
                    for (i, vector) in vectors.iter_mut().enumerate() {
                        if let Some(halves) = row.get(2 * i * LANES..2 * (i + 1) * LANES) {
                            let halves = halves.as_ptr().cast::<u16>();
                            if i % 2 == 0 {
                                prefetch(halves.wrapping_add(SPAN).cast());
                            }
                            // SAFETY: the slice has a vector's worth.
                            *vector = unsafe {
                                if weights.ty == Type::F16 { s.load_f16(halves) } else { s.load_bf16(halves) }
                            };
                        }
                    }
                    let codes;
                    (codes, out[CODE_WORDS * WIDTH + lane]) = self.convert(vectors);
                    staged.0[lane][..CODE_WORDS].copy_from_slice(&cast::<_, [f32; CODE_WORDS]>(codes));
                }
                for word in (0..CODE_WORDS).step_by(LANES) {
                    let mut square = staged.square(s, word);
                    s.transpose(&mut square);
                    for i in 0..LANES {
                        s.write(square[i], &mut out[(word + i) * WIDTH..]);
                    }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn step<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Avx512>; VECTORS]; PAIRS],
        weights: *const __m512i,
        input: &Step,
    ) {
        // SAFETY: the caller's promise, and the token proves the instructions.
        unsafe { step::<PAIRS, true>(sums, weights, input) }
    }
}
