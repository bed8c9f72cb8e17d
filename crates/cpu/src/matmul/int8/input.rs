//! The input, quantised to bytes in groups that match the weights'.

use super::engine::TILE_TOKENS;
use super::formats::{PART, SPAN};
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

pub type Quantizer = fn(Isa, &[f32], &mut Span);

/// `kernel_of` gives each token's quantiser.
pub fn quantize<'a>(
    work: &Work<'a>,
    product: &Product,
    kernel_of: impl Fn(usize) -> Quantizer + Sync,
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
    let out = SharedPtr(spans.as_mut_ptr());
    work.split_with(tokens.len(), 2 * depth, depth, |range, widened: &mut [f32]| {
        for index in range {
            let (row, kernel) = (product.input_floats(isa, &tokens[index], widened), kernel_of(index));
            for (span, values) in row.chunks(SPAN).enumerate() {
                // SAFETY: each token has its own spans, all below `count`.
                kernel(isa, values, unsafe { &mut *out.get().add(span * stride + index) });
            }
        }
    })?;
    Ok(spans)
}
