//! Rounds a product's tokens to bytes, once for all the threads and rows that meet them.

use super::{Grid, Input, Quantizer, Superblock, range, stride};
use crate::matmul::Product;
use crate::matmul::formats::SUPERBLOCK;
use crate::matmul::panel::TILE_TOKENS;
use crate::matmul::product::Token;
use crate::work::{SharedPtr, Temp, Work};
use crate::{Isa, Result};
use bytemuck::{Zeroable, cast_slice_mut};
use std::ptr::fn_addr_eq;

/// How a kernel wants its input.
#[derive(Clone, Copy)]
pub struct Rounding {
    pub quantizer: Quantizer,
    /// For a kernel whose tiles have their tokens in lanes. It must also take plain superblocks.
    pub gatherer: Option<Gatherer>,
}

#[derive(Clone, Copy)]
pub struct Gatherer {
    /// In a tile.
    pub tokens: usize,
    /// The floats that one superblock of a tile takes.
    pub len: usize,
    /// Takes one superblock of each of a tile's tokens. The last tile may have fewer.
    pub gather: fn(&[Superblock], &mut [f32]),
}

impl Rounding {
    pub fn by(quantizer: Quantizer) -> Option<Rounding> {
        Some(Rounding { quantizer, gatherer: None })
    }

    /// For one superblock of one token.
    pub fn most_bytes(&self) -> usize {
        let gathered = self.gatherer.map_or(0, |tile| tile.len * size_of::<f32>() / tile.tokens);
        gathered.max(size_of::<Superblock>())
    }
}

/// Tokens as bytes, which any kernel with the same rounding and grid can read.
pub struct Rounded<'a> {
    codes: Codes<'a>,
    factors: Temp<'a, f64>,
    quantizer: Quantizer,
    grid: Grid,
}

enum Codes<'a> {
    Superblocks(Temp<'a, Superblock>),
    Tiles(Temp<'a, f32>, Gatherer),
}

impl<'a> Rounded<'a> {
    pub fn new(work: &Work<'a>, product: &Product, Rounding { quantizer, gatherer }: Rounding) -> Result<Rounded<'a>> {
        let (grid, mut factors) = (Grid::of(product.weight_type), work.temp(product.tokens.len())?);
        let rounder = Rounder { isa: work.isa, product, quantizer, grid, factors: SharedPtr(factors.as_mut_ptr()) };
        // An expert's tokens start anywhere in a tile. And with few tiles, most threads would have none to round.
        let pays =
            |tile: &Gatherer| product.matrices.len() == 1 && 2 * product.tokens.len() >= tile.tokens * work.threads();
        let codes = match gatherer.filter(pays) {
            Some(gatherer) => Codes::Tiles(rounder.into_tiles(work, gatherer)?, gatherer),
            None => Codes::Superblocks(rounder.into_superblocks(work)?),
        };
        Ok(Rounded { codes, factors, quantizer, grid })
    }

    /// Whether it is what a product of the same tokens asks for.
    pub fn serves(&self, product: &Product, Rounding { quantizer, gatherer }: Rounding) -> bool {
        let is_readable = match self.codes {
            Codes::Superblocks(_) => true,
            Codes::Tiles(_, own) => gatherer.is_some_and(|wanted| fn_addr_eq(wanted.gather, own.gather)),
        };
        is_readable && self.grid == Grid::of(product.weight_type) && fn_addr_eq(quantizer, self.quantizer)
    }

    pub fn input(&self) -> Input<'_> {
        let input = Input { factors: &self.factors, ..Input::default() };
        match &self.codes {
            Codes::Superblocks(superblocks) => Input { superblocks, ..input },
            Codes::Tiles(tiles, _) => Input { tiles, ..input },
        }
    }
}

struct Rounder<'a> {
    isa: Isa,
    product: &'a Product<'a>,
    quantizer: Quantizer,
    grid: Grid,
    factors: SharedPtr<f64>,
}

impl Rounder<'_> {
    fn into_superblocks<'a>(self, work: &Work<'a>) -> Result<Temp<'a, Superblock>> {
        let Product { depth, tokens, matrices, typical_tokens, fused, .. } = *self.product;
        let stride = stride(tokens.len());
        let count = (depth.div_ceil(SUPERBLOCK) - 1) * stride + tokens.len();
        let mut superblocks = work.temp(count + TILE_TOKENS)?;
        // Tiles read the spare tokens. Leftovers there might be subnormal, which is slow on some CPUs.
        for spares in superblocks.chunks_mut(stride).filter_map(|row| row.get_mut(tokens.len()..)) {
            spares.fill(Superblock::zeroed());
        }
        superblocks[count..].fill(Superblock::zeroed());
        let out = SharedPtr(superblocks.as_mut_ptr());
        // Experts list their tokens in no order. A chain's operands have left the cache, and are read faster as they lie.
        let is_reordered = fused.prologue.is_some() && matrices.len() > 1 && typical_tokens > 1;
        let order = is_reordered.then(|| in_memory_order(work, tokens)).transpose()?;
        let order = order.as_deref();
        work.split_with(tokens.len(), self.cost(), self.scratch_len(), |indices, scratch| {
            for index in indices.map(|place| order.map_or(place, |order| order[place][1])) {
                // SAFETY: the token is this task's, and has superblocks of its own, all below `count`.
                unsafe { self.round(index, out.get().add(index), stride, scratch) };
            }
        })?;
        Ok(superblocks)
    }

    fn into_tiles<'a>(
        self,
        work: &Work<'a>,
        Gatherer { tokens: width, len, gather }: Gatherer,
    ) -> Result<Temp<'a, f32>> {
        let (tokens, superblocks) = (self.product.tokens.len(), self.product.depth.div_ceil(SUPERBLOCK));
        let (count, tile_len) = (tokens.div_ceil(width), superblocks * len);
        let mut tiles = work.temp(count * tile_len)?;
        let (out, plain_len) = (SharedPtr(tiles.as_mut_ptr()), width * superblocks * size_of::<Superblock>() / 4);
        work.split_with(count, width * self.cost(), plain_len + self.scratch_len(), |indices, scratch: &mut [f32]| {
            let (plain, scratch) = scratch.split_at_mut(plain_len);
            let plain: &mut [Superblock] = cast_slice_mut(plain);
            for tile in indices {
                let lanes = width.min(tokens - tile * width);
                for lane in 0..lanes {
                    // SAFETY: the token is this task's, and `plain` has `width` lanes for each superblock.
                    unsafe { self.round(tile * width + lane, plain.as_mut_ptr().add(lane), width, scratch) };
                }
                // SAFETY: the tile is this task's.
                let out = unsafe { out.slice(tile * tile_len, tile_len) };
                plain.chunks(width).zip(out.chunks_mut(len)).for_each(|(plain, out)| gather(&plain[..lanes], out));
            }
        })?;
        Ok(tiles)
    }

    /// For one token.
    fn cost(&self) -> usize {
        (2 + self.product.fused.prologue.map_or(0, |chain| chain.len())) * self.product.depth
    }

    fn scratch_len(&self) -> usize {
        self.product.depth + SUPERBLOCK.max(self.product.fused.prologue.map_or(0, |chain| chain.spare_len()))
    }

    /// # Safety
    /// No other thread has the token. `out` is good for its superblocks, which are `stride` apart.
    unsafe fn round(&self, token: usize, out: *mut Superblock, stride: usize, scratch: &mut [f32]) {
        let Rounder { isa, product, quantizer, grid, factors } = *self;
        let (widened, divided) = scratch.split_at_mut(product.depth);
        let row = product.input_floats(isa, &product.tokens[token], widened, divided);
        let factor = range::factor(isa, row);
        // SAFETY: each token has its own factor.
        unsafe { factors.get().add(token).write(factor) };
        for (superblock, mut values) in row.chunks(SUPERBLOCK).enumerate() {
            if factor != 1.0 {
                range::divide(values, factor, divided);
                values = &divided[..values.len()];
            }
            // SAFETY: the caller's promise.
            quantizer(isa, values, grid, unsafe { &mut *out.add(superblock * stride) });
        }
    }
}

/// Each token's address and index, sorted.
fn in_memory_order<'a>(work: &Work<'a>, tokens: &[Token]) -> Result<Temp<'a, [usize; 2]>> {
    let mut order = work.temp(tokens.len())?;
    order.iter_mut().zip(tokens).enumerate().for_each(|(index, (slot, token))| *slot = [token.input().addr(), index]);
    order.sort_unstable();
    Ok(order)
}
