//! The input, quantised to bytes in groups that match the weights'.

use super::engine::TILE_TOKENS;
use super::formats::{PART, SPAN};
use crate::matmul::Product;
use crate::work::{SharedPtr, Temp, Work};
use crate::{Isa, Result};
use bytemuck::{Pod, Zeroable};
use rggml_quant::Type;

/// 256 values of one token. Codes lie within ±127.
#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Span {
    /// In the engine's own order within each four parts.
    pub codes: [[u8; QUAD]; 2],
    pub runs: [Run; 2],
}

/// Bytes in four parts.
pub const QUAD: usize = 4 * PART;

/// The factors of eight groups.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Run {
    pub scales: [f32; 8],
    /// What a tile starts its integer sum from, to cancel the weights' offset.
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

pub fn quantize<'a>(work: &Work<'a>, product: &Product, kernel: fn(Isa, &[f32], &mut Span)) -> Result<Temp<'a, Span>> {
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
    let is_plain = product.input_type == Type::F32 && product.input_stride == size_of::<f32>();
    work.split_with(tokens.len(), 2 * depth, depth, |range, widened: &mut [f32]| {
        for index in range {
            let token = &tokens[index];
            let start = token.input().cast::<f32>();
            let row = if is_plain && start.is_aligned() {
                // SAFETY: the row is dense `f32`, and nothing writes while the input is quantised.
                unsafe { std::slice::from_raw_parts(start, depth) }
            } else {
                product.input_row(token).read_row(isa, [0; 3], widened);
                &*widened
            };
            for (span, values) in row.chunks(SPAN).enumerate() {
                // SAFETY: each token has its own spans, all below `count`.
                kernel(isa, values, unsafe { &mut *out.get().add(span * stride + index) });
            }
        }
    })?;
    Ok(spans)
}
