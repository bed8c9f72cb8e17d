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

#[cfg(target_arch = "aarch64")]
pub mod arm;
mod grid;
mod range;
#[cfg(target_arch = "x86_64")]
pub mod x86;

pub use grid::{Grid, PerGroup};
pub use range::restore_range;

use super::Product;
use super::float::convert::widen;
use super::formats::{PART, SUPERBLOCK};
use super::panel::TILE_TOKENS;
use super::product::Token;
use crate::work::{SharedPtr, Temp, Work};
use crate::{Isa, Result};
use bytemuck::{Pod, Zeroable};
use std::ptr::fn_addr_eq;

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

/// Tokens as bytes, which any kernel with the same quantiser and grid can read.
pub struct Rounded<'a> {
    superblocks: Temp<'a, Superblock>,
    factors: Temp<'a, f64>,
    quantizer: Quantizer,
    grid: Grid,
}

/// Only the fields of one form are filled.
#[derive(Clone, Copy, Default)]
pub struct Input<'a> {
    widened: &'a [f32],
    superblocks: &'a [Superblock],
    /// Each token's [`range::factor`].
    factors: &'a [f64],
}

impl Prepared<'_> {
    pub fn input(&self) -> Input<'_> {
        match self {
            Prepared::InPlace => Input::default(),
            Prepared::Widened(widened) => Input { widened, ..Input::default() },
            Prepared::Rounded(Rounded { superblocks, factors, .. }) => Input { superblocks, factors, widened: &[] },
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
pub fn bytes_per_token(product: &Product, quantizer: Option<Quantizer>) -> usize {
    match quantizer {
        Some(_) => product.depth.div_ceil(SUPERBLOCK) * size_of::<Superblock>(),
        None if product.has_dense_float_input() => 0,
        None => product.depth * size_of::<f32>(),
    }
}

/// `earlier` holds the same tokens, if anything.
pub fn prepare<'a>(
    work: &Work<'a>,
    product: &Product,
    quantizer: Option<Quantizer>,
    earlier: Option<Rounded<'a>>,
) -> Result<Prepared<'a>> {
    let Product { depth, tokens, .. } = *product;
    let grid = Grid::of(product.weight_type);
    let earlier = earlier
        .filter(|earlier| earlier.grid == grid && quantizer.is_some_and(|own| fn_addr_eq(own, earlier.quantizer)));
    match quantizer {
        Some(quantizer) => earlier.map_or_else(|| quantize(work, product, quantizer, grid), Ok).map(Prepared::Rounded),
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

fn quantize<'a>(work: &Work<'a>, product: &Product, quantizer: Quantizer, grid: Grid) -> Result<Rounded<'a>> {
    let Product { depth, tokens, .. } = *product;
    let (isa, stride) = (work.isa, stride(tokens.len()));
    let count = (depth.div_ceil(SUPERBLOCK) - 1) * stride + tokens.len();
    let (mut superblocks, mut factors) = (work.temp(count + TILE_TOKENS)?, work.temp(tokens.len())?);
    // Tiles read the spare tokens. Leftovers there might be subnormal, which is slow on some CPUs.
    for spares in superblocks.chunks_mut(stride).filter_map(|row| row.get_mut(tokens.len()..)) {
        spares.fill(Superblock::zeroed());
    }
    superblocks[count..].fill(Superblock::zeroed());
    let (out, out_factors) = (SharedPtr(superblocks.as_mut_ptr()), SharedPtr::<f64>(factors.as_mut_ptr()));
    let (links, spare) = product.fused.prologue.map_or((0, 0), |chain| (chain.links.len(), chain.spare_len()));
    // Experts list their tokens in no order. A chain's operands have left the cache, and are read faster as they lie.
    let is_reordered = links > 0 && product.matrices.len() > 1 && product.typical_tokens > 1;
    let order = is_reordered.then(|| in_memory_order(work, tokens)).transpose()?;
    let order = order.as_deref();
    work.split_with(
        tokens.len(),
        (2 + links) * depth,
        depth + SUPERBLOCK.max(spare),
        |indices, scratch: &mut [f32]| {
            let (widened, divided) = scratch.split_at_mut(depth);
            for index in indices.map(|place| order.map_or(place, |order| order[place][1])) {
                let row = product.input_floats(isa, &tokens[index], widened, divided);
                let factor = range::factor(isa, row);
                // SAFETY: each token has its own factor.
                unsafe { out_factors.get().add(index).write(factor) };
                for (superblock, mut values) in row.chunks(SUPERBLOCK).enumerate() {
                    if factor != 1.0 {
                        range::divide(values, factor, divided);
                        values = &divided[..values.len()];
                    }
                    // SAFETY: each token has its own superblocks, all below `count`.
                    quantizer(isa, values, grid, unsafe { &mut *out.get().add(superblock * stride + index) });
                }
            }
        },
    )?;
    Ok(Rounded { superblocks, factors, quantizer, grid })
}

/// Each token's address and index, sorted.
fn in_memory_order<'a>(work: &Work<'a>, tokens: &[Token]) -> Result<Temp<'a, [usize; 2]>> {
    let mut order = work.temp(tokens.len())?;
    order.iter_mut().zip(tokens).enumerate().for_each(|(index, (slot, token))| *slot = [token.input().addr(), index]);
    order.sort_unstable();
    Ok(order)
}
