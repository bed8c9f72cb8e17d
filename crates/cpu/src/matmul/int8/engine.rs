//! What an instruction set supplies to the byte kernels.

use super::formats::Coding;
use super::input::Span;
use crate::Isa;
use crate::simd::{Bytes, Simd};

pub type Codes<E> = <<E as Engine>::Bytes as Bytes>::Codes;
pub type Eight<E> = <<E as Engine>::Bytes as Bytes>::Eight;

/// The most tokens in any tile.
pub const TILE_TOKENS: usize = 6;

pub trait Engine: Simd {
    type Bytes: Bytes;
    /// Weight rows in a panel: a multiple of `LANES`.
    const PANEL_ROWS: usize;
    /// What [`Engine::prepare`] adds to signed codes.
    const SIGNED_OFFSET: i32;

    /// The token inside `isa`, which is this one.
    fn of(isa: Isa) -> Self;

    fn bytes(self) -> Self::Bytes;

    /// Quantises whole parts, up to a span of them. The factors of missing groups become zero.
    fn quantize<C: Coding>(self, values: &[f32], span: &mut Span);

    /// Turns a format's codes into those that this engine multiplies.
    fn prepare<C: Coding>(self, codes: Codes<Self>) -> Codes<Self>;

    /// Adds to `sum`, spread over its lanes, the dot product of each group of a part times that group's factor.
    fn dot<C: Coding>(self, codes: Codes<Self>, input: Codes<Self>, factors: &[f32], sum: Eight<Self>) -> Eight<Self>;

    /// Adds the product of a panel and `TOKENS` tokens to `sums`, which has `PANEL_ROWS` for each token.
    ///
    /// # Safety
    /// The tile's pointers are good for its parts and these tokens, and `sums` is aligned to a cache line.
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, tile: Tile, sums: *mut f32);
}

/// The operands of one tile.
#[derive(Clone, Copy)]
pub struct Tile {
    /// As [`super::panel`] lays it out.
    pub panel: *const f32,
    /// The first token's first span. The next token's follows it.
    pub input: *const Span,
    /// Spans from one of a token's to its next.
    pub input_stride: usize,
    pub parts: usize,
}

/// How far an engine's codes lie above their values.
#[inline(always)]
pub fn offset<E: Engine, C: Coding>() -> i32 {
    C::OFFSET.unwrap_or(E::SIGNED_OFFSET)
}
