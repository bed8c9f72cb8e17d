//! The input, quantised to bytes in groups that match the weights'.

use super::engine::TILE_TOKENS;
use super::formats::{PART, SPAN};
use super::grid::Grid;
use super::range;
use crate::matmul::Product;
use crate::work::{SharedPtr, Temp, Work};
use crate::{Isa, Result};
use bytemuck::{Pod, Zeroable};

/// 256 values of one token. Codes lie within ±127.
#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Span {
    /// In the engine's own order.
    pub codes: [u8; SPAN],
    pub runs: [Run; 2],
}

/// Bytes in four parts.
pub const QUAD: usize = 4 * PART;

/// The factors of eight groups.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Run {
    pub scales: [f32; 8],
    /// What a dot product needs added to cancel the weights' offset, in the engine's own form.
    pub starts: [i32; 8],
    /// The sums of the values, which a bias multiplies.
    pub sums: [f32; 8],
}

/// Every token's first span, then every token's second, so that a tile finds its tokens at fixed distances.
pub struct Input<'a> {
    spans: &'a [Span],
    stride: usize,
}

/// Tokens from one span to the next. The spare ones keep a tile's spans out of each other's cache sets.
fn stride(tokens: usize) -> usize {
    if tokens.is_multiple_of(16) { tokens + TILE_TOKENS } else { tokens }
}

impl<'a> Input<'a> {
    pub fn new(spans: &'a [Span], tokens: usize) -> Input<'a> {
        Input { spans, stride: stride(tokens) }
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// From one span of one token on. At least a tile's worth follow, so a tile may be wider than its tokens.
    #[inline(always)]
    pub fn from(&self, span: usize, token: usize) -> &'a [Span] {
        &self.spans[span * self.stride + token..]
    }
}

pub fn bytes_per_token(depth: usize) -> usize {
    depth.div_ceil(SPAN) * size_of::<Span>()
}

pub type Quantizer = fn(Isa, &[f32], Grid, &mut Span);

/// Also writes each token's [`range::factor`] to `factors`.
pub fn quantize<'a>(
    work: &Work<'a>,
    product: &Product,
    quantizer: Quantizer,
    factors: &mut [f64],
) -> Result<Temp<'a, Span>> {
    let Product { depth, tokens, .. } = *product;
    let (isa, stride) = (work.isa, stride(tokens.len()));
    let count = (depth.div_ceil(SPAN) - 1) * stride + tokens.len();
    let mut spans = work.temp::<Span>(count + TILE_TOKENS)?;
    // Tiles read the spare tokens. Leftovers there might be denormals, which are slow on some CPUs.
    spans
        .chunks_mut(stride)
        .for_each(|span| span.iter_mut().skip(tokens.len()).for_each(|spare| *spare = Span::zeroed()));
    spans[count..].fill(Span::zeroed());
    assert_eq!(factors.len(), tokens.len());
    let (out, factors) = (SharedPtr(spans.as_mut_ptr()), SharedPtr(factors.as_mut_ptr()));
    let grid = Grid::of(product.weight_type);
    work.split_with(tokens.len(), 2 * depth, depth + SPAN, |indices, scratch: &mut [f32]| {
        let (widened, divided) = scratch.split_at_mut(depth);
        for index in indices {
            let row = product.input_floats(isa, &tokens[index], widened);
            let factor = range::factor(isa, row);
            // SAFETY: each token has its own factor.
            unsafe { factors.get().add(index).write(factor) };
            for (span, mut values) in row.chunks(SPAN).enumerate() {
                if factor != 1.0 {
                    range::divide(values, factor, divided);
                    values = &divided[..values.len()];
                }
                // SAFETY: each token has its own spans, all below `count`.
                quantizer(isa, values, grid, unsafe { &mut *out.get().add(span * stride + index) });
            }
        }
    })?;
    Ok(spans)
}
