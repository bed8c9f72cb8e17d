//! A product's tokens in the form that its kernel reads: dense `f32`, or bytes in groups that match the weights'.
//!
//! ```text
//! for each token, on any thread:
//!     bring it into an ordinary range                            (range.rs)
//!     for each superblock: find each group's step, and round     (grid.rs, and a Quantizer)
//! ```
//!
//! Superblocks lie token by token, so that a tile finds its tokens at fixed distances:
//!
//! ```text
//! superblock 0: token 0, token 1, ... | superblock 1: token 0, token 1, ... | spare tokens
//! ```
//!
//! A kernel with a [`Gatherer`] may get whole tiles instead, so that no task has to put the tokens in lanes again.

#[cfg(target_arch = "aarch64")]
pub mod arm;
mod grid;
mod range;
mod rounded;
#[cfg(target_arch = "x86_64")]
pub mod x86;

pub use grid::{Grid, PerGroup};
pub use range::restore_range;
pub use rounded::*;

use super::Product;
use super::float::convert::widen;
use super::formats::{PART, SUPERBLOCK};
use super::panel::TILE_TOKENS;
use crate::work::{SharedPtr, Temp, Work};
use crate::{Isa, Result};
use bytemuck::{Pod, Zeroable};

/// 256 values of one token. Codes lie within ±127.
#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Superblock {
    /// In the kernel's own order.
    pub codes: [u8; SUPERBLOCK],
    pub octets: [Octet; 2],
}

/// Bytes in four parts.
pub const QUAD: usize = 4 * PART;

/// The factors of eight groups.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Octet {
    pub scales: [f32; 8],
    /// What a dot product needs added to cancel the weights' offset, in the kernel's own form.
    pub starts: [i32; 8],
    /// The sums of the values, which a bias multiplies.
    pub sums: [f32; 8],
}

/// Fills a superblock from whole parts of finite values. Missing groups get finite factors, and add nothing.
pub type Quantizer = fn(Isa, &[f32], Grid, &mut Superblock);

/// The scratch that holds an [`Input`].
pub enum Prepared<'a> {
    InPlace,
    Widened(Temp<'a, f32>),
    Rounded(Rounded<'a>),
}

/// Only the fields of one form are filled.
#[derive(Clone, Copy, Default)]
pub struct Input<'a> {
    widened: &'a [f32],
    superblocks: &'a [Superblock],
    tiles: &'a [f32],
    /// Each token's [`range::factor`].
    factors: &'a [f64],
}

impl Prepared<'_> {
    pub fn input(&self) -> Input<'_> {
        match self {
            Prepared::InPlace => Input::default(),
            Prepared::Widened(widened) => Input { widened, ..Input::default() },
            Prepared::Rounded(rounded) => rounded.input(),
        }
    }
}

impl<'a> Input<'a> {
    /// A token's row of `f32`, which may be unaligned.
    #[inline]
    pub fn floats(&self, product: &Product, token: usize) -> *const f32 {
        match self.widened {
            [] => product.tokens[token].input().cast(),
            rows => rows[token * product.depth..].as_ptr(),
        }
    }

    /// What a [`Gatherer`] has made of each tile's superblocks, if the tokens have that form. There is then one matrix.
    #[cfg_attr(not(target_arch = "aarch64"), allow(dead_code))]
    pub fn tiles(&self) -> Option<&'a [f32]> {
        Some(self.tiles).filter(|tiles| !tiles.is_empty())
    }

    /// Superblocks from one of a token's to its next.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        stride(self.factors.len())
    }

    /// From one superblock of one token on. At least a tile's worth follow, so a tile may be wider than its tokens.
    #[inline(always)]
    pub fn from(&self, superblock: usize, token: usize) -> &'a [Superblock] {
        &self.superblocks[superblock * self.stride() + token..]
    }
}

/// The spare tokens keep a tile's superblocks out of each other's cache sets.
#[inline(always)]
fn stride(tokens: usize) -> usize {
    if tokens.is_multiple_of(16) { tokens + TILE_TOKENS } else { tokens }
}

/// The most scratch that [`prepare`] takes for each token.
pub fn bytes_per_token(product: &Product, rounding: Option<Rounding>) -> usize {
    match rounding {
        Some(rounding) => product.depth.div_ceil(SUPERBLOCK) * rounding.most_bytes(),
        None if product.has_dense_float_input() => 0,
        None => product.depth * size_of::<f32>(),
    }
}

/// `earlier` holds the same tokens, if anything.
pub fn prepare<'a>(
    work: &Work<'a>,
    product: &Product,
    rounding: Option<Rounding>,
    earlier: Option<Rounded<'a>>,
) -> Result<Prepared<'a>> {
    let Product { depth, tokens, .. } = *product;
    match rounding {
        Some(rounding) => {
            let earlier = earlier.filter(|earlier| earlier.serves(product, rounding));
            earlier.map_or_else(|| Rounded::new(work, product, rounding), Ok).map(Prepared::Rounded)
        }
        None if product.has_dense_float_input() || depth == 0 => Ok(Prepared::InPlace),
        None => {
            let mut widened = work.temp::<f32>(tokens.len().saturating_mul(depth))?;
            let (isa, rows) = (work.isa, SharedPtr(widened.as_mut_ptr()));
            work.split(tokens.len(), depth, |indices| {
                // SAFETY: each token has its own row.
                let row = |index: usize| unsafe { rows.slice(index * depth, depth) };
                indices.for_each(|index| widen(isa, &product.input_row(&tokens[index]), row(index), depth));
            });
            Ok(Prepared::Widened(widened))
        }
    }
}
