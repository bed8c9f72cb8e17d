//! A few tokens' dot products, a row at a time.
//!
//! Most of the work is to get each group into a lane of its own. The cheapest way depends on how a format stores its
//! codes, so there is a method for each kind of format, and the input is put in the order that the method reads.

mod multiples;
mod nibbles;
mod one_scale;
mod parts;
mod points;
mod wide;
mod wide_points;

pub use parts::Dots;

use crate::matmul::int8::dot::read_ahead;
use crate::matmul::int8::engine::Engine;
use crate::matmul::int8::formats::{Coding, Format, SPAN};
use crate::matmul::int8::input::{Quantizer, Span};
use crate::matmul::int8::{Block, Weights};
use crate::simd::{Bytes, F32x8, Floats, Simd};
use multiples::ByMultiples;
use nibbles::Nibbles;
use one_scale::OneScale;
use parts::Parts;
use points::Points;
use wide::Wide;

/// Its values are proof of AVX2 at least.
trait Method<F: Format>: Copy {
    /// Adds to sums whose lanes add up to each token's dot product. The span may be short.
    fn add_span<const TOKENS: usize>(self, span: &[u8], input: &[Span; TOKENS], sums: &mut [F32x8; TOKENS]);

    /// Such sums for some whole spans.
    ///
    /// # Safety
    /// The input has `TOKENS` spans at every `stride`, for each of the weights'.
    #[inline(always)]
    unsafe fn whole_spans<const TOKENS: usize>(
        self,
        mut spans: &[u8],
        mut input: *const Span,
        stride: usize,
    ) -> [F32x8; TOKENS] {
        let mut sums = [F32x8(bytemuck::Zeroable::zeroed()); TOKENS];
        while let Some(span) = spans.split_off(..F::TYPE.row_bytes(SPAN)) {
            read_ahead(span);
            // SAFETY: the caller's promise.
            self.add_span(span, unsafe { &*input.cast() }, &mut sums);
            input = input.wrapping_add(stride);
        }
        sums
    }
}

#[derive(Clone, Copy)]
enum Choice {
    Points,
    OneScale,
    Multiples,
    Nibbles,
    Parts,
    Wide,
}

/// With 512-bit registers, one permutation does what the narrower methods are for, if the format allows it.
const fn choose<E: Engine, F: Format>() -> Choice {
    let is_wide = E::LANES == 16;
    if is_wide && (F::PLANES[0].is_some() || F::PACKED.is_some()) {
        Choice::Wide
    } else if F::BOOK.is_some() {
        Choice::Points
    } else if F::HAS_ONE_SCALE {
        Choice::OneScale
    } else if is_wide {
        Choice::Wide
    } else if F::MULTIPLES.is_some() {
        Choice::Multiples
    } else if F::NIBBLES.is_some() {
        Choice::Nibbles
    } else {
        Choice::Parts
    }
}

/// [`Engine::dot_rows`].
#[inline(always)]
pub fn dot_rows<E: Dots, F: Format, const TOKENS: usize>(e: E, block: &Block) {
    let (s, b) = (e.floats(), e.bytes());
    match const { choose::<E, F>() } {
        Choice::Points => rows::<F, TOKENS>(s, Points(b), block),
        Choice::OneScale => rows::<F, TOKENS>(s, OneScale(b), block),
        Choice::Multiples => rows::<F, TOKENS>(s, ByMultiples(b), block),
        Choice::Nibbles => rows::<F, TOKENS>(s, Nibbles(b), block),
        Choice::Parts => rows::<F, TOKENS>(s, Parts(e), block),
        Choice::Wide => rows::<F, TOKENS>(s, Wide(e.wide().expect("the engine has 16 lanes")), block),
    }
}

/// [`Engine::dot_quantizer`].
pub fn quantizer<E: Engine, F: Format>() -> Option<Quantizer> {
    match const { choose::<E, F>() } {
        Choice::Points => Some(points::quantize::<F::Coding>),
        Choice::OneScale => Some(one_scale::quantize::<F::Coding>),
        Choice::Multiples => Some(multiples::quantize),
        Choice::Nibbles => Some(nibbles::quantize::<F::Coding>),
        Choice::Parts | Choice::Wide => None,
    }
}

#[inline(always)]
fn rows<F: Format, const TOKENS: usize>(s: impl Simd, method: impl Method<F>, block: &Block) {
    s.enable(
        #[inline(always)]
        move || {
            let tokens = &block.product.tokens[block.tokens.clone()];
            let (input, stride) = (block.input.from(0, block.tokens.start).as_ptr(), block.input.stride());
            let weights = Weights::of(block.product, block.matrix);
            let whole = weights.depth / SPAN;
            for row in block.rows.clone() {
                let (spans, rest) = weights.row(row).split_at(whole * F::TYPE.row_bytes(SPAN));
                // SAFETY: the input has as many spans as the row, and a tile's worth of tokens after any one.
                let mut sums = unsafe { method.whole_spans::<TOKENS>(spans, input, stride) };
                if F::TYPE.block_len() < SPAN && !rest.is_empty() {
                    read_ahead(rest);
                    // SAFETY: as above.
                    method.add_span(rest, unsafe { &*input.add(whole * stride).cast() }, &mut sums);
                }
                for (token, sum) in tokens.iter().zip(sums) {
                    // SAFETY: the row lies in the output, and is this block's to write.
                    unsafe { token.output().add(row).write_unaligned(sum.sum_lanes()) };
                }
            }
        },
    );
}

/// Adds each token's integer dot products with a run of groups to its sum, with both sides' factors.
#[inline(always)]
fn add_run<F: Format, B: Bytes<Eight = F32x8>, const TOKENS: usize>(
    b: B,
    span: &[u8],
    run: usize,
    input: &[Span; TOKENS],
    sums: &mut [F32x8; TOKENS],
    dots: impl Fn(usize) -> F32x8,
) {
    let (scales, biases) = (F::scales(b, span, run), F::biases(b, span, run));
    for token in 0..TOKENS {
        let (input, sum) = (&input[token].runs[run], &mut sums[token]);
        if F::Coding::BIASED {
            *sum = b.mul_add(biases, b.load_eight(&input.sums), *sum);
        }
        *sum = b.mul_add(dots(token), scales * b.load_eight(&input.scales), *sum);
    }
}
