//! Long prompts, with one scale for each span of the weights and of the input.
//!
//! Applying a scale for every group takes a quarter to a half of a tile's time. Here the integer sums run through a whole
//! span, 256 bytes of codes, and need no registers for floats.

mod fold;
mod input;
#[cfg(test)]
mod tests;
mod tile;

pub use fold::{Foldable, Folded, Folding};
pub use input::{Step, Strip};
pub use tile::{Sums, Tiling, VECTORS};

use super::Weights;
use super::engine::{Engine, TILE_TOKENS};
use super::stage::{CODE_WORDS, Staged};
use crate::Result;
use crate::matmul::Product;
use crate::matmul::float::runs;
use crate::work::Work;
use std::ops::Range;

/// A way to turn both operands into integers.
pub trait Method: Copy + Sync {
    type Engine: Tiling;
    const NAME: &str;
    /// Values in a span.
    const SPAN: usize;
    /// Whether tiles start from [`Strip::starts`].
    const HAS_OFFSET: bool;

    fn engine(self) -> Self::Engine;

    /// Fills one token's place in a strip.
    fn quantize(self, values: &[f32], strip: &mut Strip, slot: usize);

    /// Fills a vector's worth of lanes, from the start of `rows`, in one span of a panel. Lanes past the end repeat.
    ///
    /// A panel has one row to a lane. A span is [`CODE_WORDS`] words of codes and then the scale, each for every row.
    fn fill(self, weights: &Weights, rows: Range<usize>, span: usize, staged: &mut Staged, out: &mut [f32]);

    /// Adds the products of a span's steps.
    ///
    /// # Safety
    /// `weights` is aligned, and has two words of [`VECTORS`] vectors for each step.
    unsafe fn add_steps<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Self::Engine>; VECTORS]; PAIRS],
        weights: *const <Self::Engine as Tiling>::Ints,
        steps: &[Step],
    );
}

/// With fewer tokens to a matrix, making the panels costs more than it saves.
const MIN_TOKENS: usize = if cfg!(target_arch = "aarch64") { 20 } else { 44 };

const SPAN_WORDS: usize = CODE_WORDS + 1;

/// The rows and spans that are in panels at a time: together they stay in the second-level cache.
const BLOCK_ROWS: usize = 64;
const BLOCK_SPANS: usize = 8;
/// The fewest tiles that are worth converting a block for a second time.
const CHUNK_TILES: usize = 16;

pub fn pays(product: &Product) -> bool {
    product.tokens.len() >= MIN_TOKENS * product.matrices.len()
}

pub fn multiply<M: Method>(method: M, work: &Work, product: &Product) -> Result {
    let Product { depth, outputs, matrices, tokens, .. } = *product;
    work.name_kernel(M::NAME);
    let input = input::quantize(method, work, product)?;
    let strips = input.strips();

    let spans = depth.div_ceil(M::SPAN);
    let block_spans = spans.div_ceil(spans.div_ceil(BLOCK_SPANS));
    let (blocks, mean_tokens) = (outputs.div_ceil(BLOCK_ROWS), tokens.len().div_ceil(matrices.len()));
    let chunks = (mean_tokens / (CHUNK_TILES * TILE_TOKENS)).max(1);
    let cost = (BLOCK_ROWS * depth / 4).saturating_mul(mean_tokens / chunks);
    let scratch_len = BLOCK_ROWS * block_spans * SPAN_WORDS;
    work.split_with(matrices.len() * blocks * chunks, cost, scratch_len, |items, panels: &mut [f32]| {
        let mut staged = Staged::new();
        for (outer, run) in runs(items, chunks) {
            let (index, first_row) = (outer / blocks, outer % blocks * BLOCK_ROWS);
            let (weights, tokens) = (Weights::of(product, &matrices[index]), &tokens[matrices[index].tokens()]);
            let rows = first_row..outputs.min(first_row + BLOCK_ROWS);
            let tile_count = tokens.len().div_ceil(TILE_TOKENS);
            let tiles = run.start * tile_count / chunks..run.end * tile_count / chunks;
            for spans in pieces(0..spans, block_spans).filter(|_| !tiles.is_empty()) {
                fill_panels(method, &weights, rows.clone(), spans.clone(), &mut staged, panels);
                let columns = spans.start * M::SPAN..depth.min(spans.end * M::SPAN);
                let steps = columns.len() * input::STEPS / M::SPAN;
                for tile in tiles.clone() {
                    let tokens = &tokens[tile * TILE_TOKENS..tokens.len().min((tile + 1) * TILE_TOKENS)];
                    weights.read_ahead(&rows, &columns, tile - tiles.start, tiles.len());
                    let strips = &strips.of_tile(index, tile)[spans.clone()];
                    tile::multiply(method, panels, strips, steps, tokens, rows.clone(), spans.start > 0);
                }
            }
        }
    })
}

fn fill_panels<M: Method>(
    method: M,
    weights: &Weights,
    rows: Range<usize>,
    spans: Range<usize>,
    staged: &mut Staged,
    panels: &mut [f32],
) {
    let lanes = M::Engine::LANES;
    let width = VECTORS * lanes;
    for first in (0..rows.len().next_multiple_of(width)).step_by(lanes) {
        for span in spans.clone() {
            let start = (first / width * spans.len() + span - spans.start) * SPAN_WORDS * width + first % width;
            method.fill(weights, rows.start + first..rows.end, span, staged, &mut panels[start..]);
        }
    }
}

fn pieces(all: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    all.clone().step_by(len).map(move |first| first..all.end.min(first + len))
}
