//! The input, with one scale for each span, in the order in which tiles read it.

use super::Method;
use crate::Result;
use crate::matmul::Product;
use crate::matmul::int8::engine::{Engine, TILE_TOKENS};
use crate::simd::Simd;
use crate::work::{SharedPtr, Temp, Work};
use bytemuck::{Pod, Zeroable};

/// What a tile's inner loop takes at a time: eight bytes of each token.
pub type Step = [[i8; 8]; TILE_TOKENS];
pub const STEPS: usize = 32;

/// One span of a tile's tokens.
#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Strip {
    pub steps: [Step; STEPS],
    pub scales: [f32; 8],
    /// What a tile starts its integer sums from, to cancel the weights' offset.
    pub starts: [i32; 8],
}

pub struct Input<'a> {
    strips: Temp<'a, Strip>,
    /// Each matrix starts a tile of its own.
    first_tiles: Temp<'a, usize>,
    spans: usize,
}

/// What threads share of an [`Input`].
pub struct Strips<'a>(&'a [Strip], &'a [usize], usize);

impl Input<'_> {
    pub fn strips(&self) -> Strips<'_> {
        Strips(&self.strips, &self.first_tiles, self.spans)
    }
}

impl Strips<'_> {
    pub fn of_tile(&self, matrix: usize, tile: usize) -> &[Strip] {
        let Strips(strips, first_tiles, spans) = *self;
        &strips[(first_tiles[matrix] + tile) * spans..][..spans]
    }
}

pub fn quantize<'a, M: Method>(method: M, work: &Work<'a>, product: &Product) -> Result<Input<'a>> {
    let Product { depth, matrices, tokens, .. } = *product;
    let (mut first_tiles, mut tiles) = (work.temp::<usize>(matrices.len())?, 0);
    for (first, matrix) in first_tiles.iter_mut().zip(matrices) {
        *first = tiles;
        tiles += matrix.tokens().len().div_ceil(TILE_TOKENS);
    }
    let (isa, spans, firsts) = (work.isa, depth.div_ceil(M::SPAN), &*first_tiles);
    let mut strips = work.temp::<Strip>(tiles.saturating_mul(spans))?;
    let out = SharedPtr(strips.as_mut_ptr());
    work.split_with(tiles, TILE_TOKENS * depth, depth, |range, widened: &mut [f32]| {
        for tile in range {
            let matrix = firsts.partition_point(|&first| first <= tile) - 1;
            let tokens = &tokens[matrices[matrix].tokens()][(tile - firsts[matrix]) * TILE_TOKENS..];
            // SAFETY: each tile has its own strips.
            let strips = unsafe { out.slice(tile * spans, spans) };
            if tokens.len() < TILE_TOKENS {
                strips.fill(Strip::zeroed());
            }
            for (slot, token) in tokens.iter().take(TILE_TOKENS).enumerate() {
                let row = product.input_floats(isa, token, widened);
                method.engine().floats().enable(
                    #[inline(always)]
                    || {
                        for (values, strip) in row.chunks(M::SPAN).zip(&mut *strips) {
                            method.quantize(values, strip, slot);
                        }
                    },
                );
            }
        }
    })?;
    Ok(Input { strips, first_tiles, spans })
}
