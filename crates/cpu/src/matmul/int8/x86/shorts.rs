//! Half-precision weights as 16-bit integers, which `vpdpwssd` and `vpmaddwd` multiply up to twice as fast as floats.
//!
//! Each span of either operand is scaled to a length just under 2^15, so that neither a code nor a dot product can
//! overflow. Together they are rounded less, on average, than ggml rounds its input to half precision.

use crate::matmul::Product;
use crate::matmul::int8::Weights;
use crate::matmul::int8::engine::Engine;
use crate::matmul::int8::spanwise::{Method, Step, Strip, Sums, Tiling, VECTORS};
use crate::matmul::int8::stage::{CODE_WORDS, Staged};
use crate::simd::{Floats, Simd, prefetch};
use bytemuck::cast;
use rggml_quant::Type;
use std::ops::Range;

const SPAN: usize = 128;
const LENGTH: f32 = 32_700.0;

/// The most vectors in a span.
const MAX_VECTORS: usize = SPAN / 8;

type Vector<E> = <<E as Engine>::Floats as Simd>::F32;

/// What an engine supplies to multiply 16-bit integers.
pub trait ShortProducts: Tiling {
    /// Rounds two vectors to the codes of one, in any fixed order.
    fn pack(self, first: Vector<Self>, second: Vector<Self>) -> Vector<Self>;

    /// # Safety
    /// As for [`Method::add_steps`].
    unsafe fn add_steps<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Self>; VECTORS]; PAIRS],
        weights: *const Self::Ints,
        steps: &[Step],
    );
}

#[derive(Clone, Copy)]
pub struct Shorts<E>(pub E);

/// Short rows, as in attention, gain little, and a few rows do not repay converting the input.
pub fn suits_shorts(product: &Product) -> bool {
    let Product { weight_type, depth, outputs, .. } = *product;
    matches!(weight_type, Type::F16 | Type::BF16) && depth >= 2 * SPAN && depth.is_multiple_of(32) && outputs >= 48
}

impl<E: ShortProducts> Shorts<E> {
    /// Writes the codes, in an order that is the same for both operands, and gives their scale.
    #[inline(always)]
    fn convert(self, values: &[Vector<E>; MAX_VECTORS], codes: &mut [f32]) -> f32 {
        let (s, values) = (self.0.floats(), &values[..SPAN / E::LANES]);
        let mut squares = [s.zero(); 2];
        for (i, value) in values.iter().enumerate() {
            squares[i % 2] = value.mul_add(*value, squares[i % 2]);
        }
        // Squares this small are lost, so values that are smaller still become zero.
        let length = ((squares[0] + squares[1]).sum_lanes() + 1e-32).sqrt();
        let factor = s.splat(LENGTH / length);
        for i in 0..values.len() / 2 {
            s.write(self.0.pack(values[2 * i] * factor, values[2 * i + 1] * factor), &mut codes[i * E::LANES..]);
        }
        length * LENGTH.recip()
    }
}

impl<E: ShortProducts> Method for Shorts<E> {
    type Engine = E;
    const NAME: &str = "int16";
    const SPAN: usize = SPAN;
    const HAS_OFFSET: bool = false;

    #[inline(always)]
    fn engine(self) -> E {
        self.0
    }

    #[inline(always)]
    fn quantize(self, values: &[f32], strip: &mut Strip, slot: usize) {
        let s = self.0.floats();
        let (mut vectors, mut codes) = ([s.zero(); MAX_VECTORS], [0.0; CODE_WORDS]);
        for (i, vector) in vectors[..SPAN / E::LANES].iter_mut().enumerate() {
            if let Some(values) = values.get(i * E::LANES..(i + 1) * E::LANES) {
                *vector = s.read(values, 0.0);
            }
        }
        strip.scales[slot] = self.convert(&vectors, &mut codes);
        for (step, codes) in strip.steps.iter_mut().zip(cast::<_, [[i8; 8]; 32]>(codes)) {
            step[slot] = codes;
        }
    }

    fn fill(self, weights: &Weights, rows: Range<usize>, span: usize, staged: &mut Staged, out: &mut [f32]) {
        let (s, weights) = (self.0.floats(), *weights);
        s.enable(
            #[inline(always)]
            move || {
                let (lanes, width) = (E::LANES, VECTORS * E::LANES);
                let out = &mut out[..CODE_WORDS * width + lanes];
                for lane in 0..lanes {
                    let row = &weights.row((rows.start + lane).min(rows.end - 1))[2 * span * SPAN..];
                    let mut vectors = [s.zero(); MAX_VECTORS];
                    for (i, vector) in vectors[..SPAN / lanes].iter_mut().enumerate() {
                        if let Some(halves) = row.get(2 * i * lanes..2 * (i + 1) * lanes) {
                            let halves = halves.as_ptr().cast::<u16>();
                            if (i * lanes).is_multiple_of(32) {
                                prefetch(halves.wrapping_add(SPAN).cast());
                            }
                            // SAFETY: the slice has a vector's worth.
                            *vector = unsafe {
                                if weights.ty == Type::F16 { s.load_f16(halves) } else { s.load_bf16(halves) }
                            };
                        }
                    }
                    out[CODE_WORDS * width + lane] = self.convert(&vectors, &mut staged.0[lane][..CODE_WORDS]);
                }
                for word in (0..CODE_WORDS).step_by(lanes) {
                    let mut square = staged.square(s, word);
                    s.transpose(&mut square);
                    for i in 0..lanes {
                        s.write(square[i], &mut out[(word + i) * width..]);
                    }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn add_steps<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<E>; VECTORS]; PAIRS],
        weights: *const E::Ints,
        steps: &[Step],
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add_steps(sums, weights, steps) }
    }
}
