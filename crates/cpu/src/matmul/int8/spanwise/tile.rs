//! Four vectors of rows by six tokens, whose integer sums fill the registers.

use super::input::{STEPS, Strip};
use super::{Method, SPAN_WORDS};
use crate::matmul::int8::engine::{Engine, TILE_TOKENS};
use crate::matmul::int8::panel::emit;
use crate::matmul::int8::stage::CODE_WORDS;
use crate::matmul::product::Token;
use crate::simd::{Floats, MAX_LANES, Simd, prefetch};
use std::hint::black_box;
use std::ops::Range;

pub const VECTORS: usize = 4;

/// The sums of one vector of rows with two tokens, in the engine's own order.
pub type Sums<E> = [<E as Tiling>::Ints; 2];

/// What an engine supplies to these tiles.
pub trait Tiling: Engine {
    type Ints: Copy;

    fn splat_int(self, value: i32) -> Self::Ints;

    /// A vector for each of the two tokens.
    fn to_floats(self, sums: Sums<Self>) -> [<Self::Floats as Simd>::F32; 2];
}

#[repr(align(64))]
struct Totals([[f32; VECTORS * MAX_LANES]; TILE_TOKENS]);

/// Runs one tile's tokens past the panels of `rows`, over the `steps` that the strips cover.
pub fn multiply<M: Method>(
    method: M,
    panels: &[f32],
    strips: &[Strip],
    steps: usize,
    tokens: &[Token],
    rows: Range<usize>,
    add: bool,
) {
    let e = method.engine();
    e.floats().enable(
        #[inline(always)]
        || {
            let width = VECTORS * M::Engine::LANES;
            for (panel, row) in panels.chunks_exact(strips.len() * SPAN_WORDS * width).zip(rows.clone().step_by(width))
            {
                for token in tokens {
                    (0..=width).step_by(16).for_each(|i| prefetch(token.output().wrapping_add(row + i).cast()));
                }
                let mut totals = Totals([[0.0; _]; _]);
                match tokens.len() {
                    ..=2 => add_spans::<M, 1>(method, panel, strips, steps, &mut totals),
                    3..=4 => add_spans::<M, 2>(method, panel, strips, steps, &mut totals),
                    _ => add_spans::<M, 3>(method, panel, strips, steps, &mut totals),
                }
                for (token, totals) in tokens.iter().zip(&totals.0) {
                    // SAFETY: the rows lie in the output, and are this task's to write.
                    unsafe { emit(e, &totals[..width], rows.end - row, token.output().add(row), add) };
                }
            }
        },
    );
}

#[inline(always)]
fn add_spans<M: Method, const PAIRS: usize>(
    method: M,
    panel: &[f32],
    strips: &[Strip],
    steps: usize,
    totals: &mut Totals,
) {
    assert!(panel.as_ptr().addr().is_multiple_of(size_of::<f32>() * M::Engine::LANES));
    let e = method.engine();
    e.floats().enable(
        #[inline(always)]
        || {
            let (s, width, mut left) = (e.floats(), VECTORS * M::Engine::LANES, steps);
            for (span, strip) in panel.chunks_exact(SPAN_WORDS * width).zip(strips) {
                let mut sums = [[[e.splat_int(0); 2]; VECTORS]; PAIRS];
                for pair in 0..PAIRS * usize::from(M::HAS_OFFSET) {
                    sums[pair] = [[e.splat_int(strip.starts[2 * pair]), e.splat_int(strip.starts[2 * pair + 1])]; _];
                }
                // SAFETY: the span has two words for each step.
                unsafe { method.add_steps(&mut sums, span.as_ptr().cast(), &strip.steps[..left.clamp(1, STEPS)]) };
                left = left.wrapping_sub(STEPS);
                // Otherwise the compiler keeps the totals in registers that it does not have.
                let totals = black_box(&mut *totals);
                for v in 0..VECTORS {
                    let scales = s.read(&span[CODE_WORDS * width + v * M::Engine::LANES..], 0.0);
                    for pair in 0..PAIRS {
                        let dots = e.to_floats(sums[pair][v]);
                        for half in 0..2 {
                            let total = &mut totals.0[2 * pair + half][v * M::Engine::LANES..];
                            let scale = s.splat(strip.scales[2 * pair + half]);
                            s.write((dots[half] * scales).mul_add(scale, s.read(total, 0.0)), total);
                        }
                    }
                }
            }
        },
    );
}
