//! The contract between a product and its kernel, and the loop that every kernel runs in.
//!
//! ```text
//! input = each token, rounded to bytes by kernel.rounding, or else as f32
//! for each matrix, band of its rows and chunk of its tokens, on any thread:
//!     kernel.multiply(those rows, those tokens)
//!     run the epilogue, if there is one, on those results
//! ```

use super::input::{Input, Rounding};
use super::product::{Matrix, Product, Token};
use crate::work::{Job, Work};
use crate::{Isa, Result, View};
use std::ops::Range;

/// One way to multiply one type of weights on one instruction set. [`super::table`] says when it is used.
///
/// Its tests hold a kernel to these rules:
///
/// - It reads the weights where they lie, uses their values exactly, and reads nothing past a row's end.
/// - It sums in `f32` or `i32`.
/// - A result's bits depend only on its row and its token: not on their neighbours, nor on how the product was cut.
/// - If it rounds the input, it does so on the [`Grid`](super::input::Grid) that it is given.
#[derive(Clone, Copy)]
pub struct Kernel {
    /// How tokens become bytes, in the order that `multiply` reads. Without it, they come as `f32`.
    pub rounding: Option<Rounding>,
    /// Says how the product may be shared between threads. It is called once, before any task.
    pub cut: fn(&Work, &Product) -> Cut,
    /// Writes the task's results, which hold leftovers before. The slice is its scratch, aligned to a cache line.
    pub multiply: fn(&Task, &mut [f32]),
    /// The same on a matrix unit that cores share, for the threads that have a seat there. It gives the same bits.
    pub twin: Option<fn(&Task, &mut [f32])>,
}

/// How each matrix's work is cut into items. A thread takes a run of them at a time.
pub struct Cut {
    /// The rows in a band. The last may have fewer.
    pub band_rows: usize,
    /// How many chunks a matrix's tokens are cut into.
    pub chunks: usize,
    /// Each but the last is a multiple of this.
    pub tile_tokens: usize,
    /// Which neighbouring items become one task: those of a band, or else those of a chunk.
    pub joins_chunks: bool,
    /// An item's cost, as [`Work::split`] takes it.
    pub cost: usize,
    pub scratch_len: usize,
}

/// Some rows of one matrix, and some of its tokens. Neither range is empty, and no other task has these results.
#[derive(Clone)]
pub struct Task<'a> {
    pub isa: Isa,
    pub product: &'a Product<'a>,
    pub input: Input<'a>,
    pub weights: Weights,
    pub rows: Range<usize>,
    /// Positions in [`Product::tokens`].
    pub tokens: Range<usize>,
}

/// One matrix of a product.
#[derive(Clone, Copy)]
pub struct Weights {
    data: *const u8,
    /// In bytes, from row to row.
    pub stride: usize,
    pub row_bytes: usize,
    rows: usize,
}

impl Weights {
    /// For kernels whose rows are dense.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u8] {
        assert!(row < self.rows);
        // SAFETY: the row lies in the matrix, and no product writes to its own weights.
        unsafe { std::slice::from_raw_parts(self.data.add(row * self.stride), self.row_bytes) }
    }
}

impl Task<'_> {
    /// The whole matrix, whatever its strides.
    pub fn matrix(&self) -> View {
        let Product { depth, outputs, weight_type, weight_strides: [step, stride], .. } = *self.product;
        // SAFETY: the matrix is part of a view that the product was made from.
        unsafe { View::new(self.weights.data.cast_mut(), weight_type, [depth, outputs, 1, 1], [step, stride, 0, 0]) }
    }

    #[inline(always)]
    pub fn own_tokens(&self) -> &[Token] {
        &self.product.tokens[self.tokens.clone()]
    }

    fn run_epilogue(&self) {
        let Some(chain) = self.product.fused.epilogue else { return };
        for results in self.own_tokens().iter().map(|token| token.output().wrapping_add(self.rows.start)) {
            let start = (results.addr() - self.product.origin.output().addr()) / size_of::<f32>();
            // SAFETY: the results are aligned and this task's own, and the chain reads only other memory.
            chain.update(self.isa, start, unsafe { std::slice::from_raw_parts_mut(results, self.rows.len()) });
        }
    }
}

impl Kernel {
    pub fn run(&self, work: &Work, product: &Product, input: Input) -> Result {
        let isa = work.isa;
        let Product { depth, outputs, matrices, weight_type, weight_strides: [_, stride], .. } = *product;
        let Cut { band_rows, chunks, tile_tokens, joins_chunks, cost, scratch_len } = (self.cut)(work, product);
        let (bands, row_bytes) = (outputs.div_ceil(band_rows), weight_type.row_bytes(depth));
        let (joined, apart) = if joins_chunks { (chunks, bands) } else { (bands, chunks) };
        let job = self.twin.map(|_| if self.rounding.is_some() { Job::Bytes } else { Job::Floats });
        if let Some(next) = product.fused.next {
            work.announce(next);
        }
        // A thread goes on where its last task ended, so what a kernel has read ahead is not wasted.
        work.split_seated(job, matrices.len() * bands * chunks, cost, scratch_len, |items, scratch, is_seated| {
            let multiply = self.twin.filter(|_| is_seated).unwrap_or(self.multiply);
            for (outer, run) in runs(items, joined) {
                let (matrix, one) = (&matrices[outer / apart], outer % apart..outer % apart + 1);
                let (own_bands, own_chunks) = if joins_chunks { (one, run) } else { (run, one) };
                let rows = own_bands.start * band_rows..outputs.min(own_bands.end * band_rows);
                let tokens = tokens_of_chunks(matrix, own_chunks, chunks, tile_tokens);
                if !tokens.is_empty() {
                    let weights = Weights { data: matrix.weights(), stride, row_bytes, rows: outputs };
                    let task = Task { isa, product, input, weights, rows, tokens };
                    multiply(&task, scratch);
                    super::input::restore_range(&task);
                    task.run_epilogue();
                }
            }
        })
    }
}

/// Cuts a range of items, numbered `outer * inner_count + inner`, into runs that share `outer`.
pub fn runs(items: Range<usize>, inner_count: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (items.start / inner_count..items.end.div_ceil(inner_count)).map(move |outer| {
        let first = outer * inner_count;
        (outer, items.start.saturating_sub(first)..inner_count.min(items.end - first))
    })
}

fn tokens_of_chunks(matrix: &Matrix, chunks: Range<usize>, count: usize, tile_tokens: usize) -> Range<usize> {
    let tokens = matrix.tokens();
    let len = tokens.len().div_ceil(count).next_multiple_of(tile_tokens);
    tokens.end.min(tokens.start + chunks.start * len)..tokens.end.min(tokens.start + chunks.end * len)
}
