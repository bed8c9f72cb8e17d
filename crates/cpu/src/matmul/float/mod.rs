//! Products that are summed in `f32`, whatever the types and strides.

pub mod convert;
mod few_tokens;
pub mod format;
mod many_tokens;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod tile;

use super::Product;
use super::product::Matrix;
use crate::work::{SharedPtr, Work};
use crate::{Result, View};
use std::ops::Range;

pub fn multiply(work: &Work, product: &Product) -> Result {
    let Product { depth, outputs, matrices, tokens, .. } = *product;
    if depth == 0 {
        return super::reference::multiply(work, product);
    }
    let is_ready = product.has_dense_float_input();
    let mut widened = work.temp::<f32>(if is_ready { 0 } else { tokens.len().saturating_mul(depth) })?;
    let (isa, widened) = (work.isa, SharedPtr(widened.as_mut_ptr()));
    if !is_ready {
        work.split(tokens.len(), depth, |range| {
            for token in range {
                // SAFETY: each token has its own row.
                let row = unsafe { widened.slice(token * depth, depth) };
                convert::widen(isa, &product.input_row(&tokens[token]), row, depth);
            }
        });
    }
    let operands = Operands { product, widened: (!is_ready).then_some(widened) };
    let is_narrow = product.typical_tokens <= few_tokens::limit(isa, depth) || 2 * outputs <= tile::panel_width(isa);
    if is_narrow && format::is_loadable(isa, &operands.weights(&matrices[0])) {
        work.name_kernel("float dot");
        few_tokens::multiply(work, &operands);
        Ok(())
    } else {
        work.name_kernel("float panels");
        many_tokens::multiply(work, &operands)
    }
}

/// A product whose inputs are dense rows of `f32`.
struct Operands<'a> {
    product: &'a Product<'a>,
    widened: Option<SharedPtr<f32>>,
}

impl Operands<'_> {
    fn weights(&self, matrix: &Matrix) -> View {
        let Product { depth, outputs, weight_type, weight_strides: [step, stride], .. } = *self.product;
        // SAFETY: the matrix is part of a view that the product was made from.
        unsafe { View::new(matrix.weights().cast_mut(), weight_type, [depth, outputs, 1, 1], [step, stride, 0, 0]) }
    }

    #[inline]
    fn input(&self, token: usize) -> *const f32 {
        match self.widened {
            Some(rows) => rows.get().wrapping_add(token * self.product.depth),
            None => self.product.tokens[token].input().cast(),
        }
    }

    #[inline]
    fn output(&self, token: usize) -> *mut f32 {
        self.product.tokens[token].output()
    }
}

/// Cuts a range of items, numbered `outer * inner_count + inner`, into runs that share `outer`.
pub fn runs(items: Range<usize>, inner_count: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (items.start / inner_count..items.end.div_ceil(inner_count)).map(move |outer| {
        let first = outer * inner_count;
        (outer, items.start.saturating_sub(first)..inner_count.min(items.end - first))
    })
}

/// The tokens in some of a matrix's `count` chunks, each of which is whole tiles.
fn tokens_of_chunks(matrix: &Matrix, chunks: Range<usize>, count: usize) -> Range<usize> {
    let tokens = matrix.tokens();
    let len = tokens.len().div_ceil(count).next_multiple_of(tile::TILE_ROWS);
    tokens.end.min(tokens.start + chunks.start * len)..tokens.end.min(tokens.start + chunks.end * len)
}
