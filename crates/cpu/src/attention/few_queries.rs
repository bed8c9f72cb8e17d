//! Attention for a few queries, as in decoding, which is limited by reading the cache.
//!
//! The cache is cut into pieces of a fixed size, so that threads can share even one head and always round alike. A task
//! reads a piece once for all the queries of a group. Each query's partial results are then merged.

use super::mask::{Coverage, read_masks};
use super::problem::{Group, Problem};
use super::scores::{NO_MAX, carve, exponentiate_row, normalizer, soft_cap};
use crate::matmul::float::convert::widen;
use crate::matmul::float::format::is_loadable;
use crate::matmul::float::sweep::{Sweep, input_batches};
use crate::simd::{MAX_LANES, dispatch};
use crate::work::{SharedPtr, Work};
use crate::{Isa, Result, View};
use std::array::from_fn;
use std::ops::Range;

const PIECE_CELLS: usize = 256;

/// A partial result is a query's weighted values, padded to whole vectors, and then these.
const MAX: usize = 0;
const TOTAL: usize = 1;

pub fn attend(work: &Work, problem: &Problem) -> Result {
    let (isa, groups, queries) = (work.isa, problem.group_count(), problem.group_queries());
    let key_stride = problem.key_len.next_multiple_of(MAX_LANES);
    let value_stride = problem.value_len.next_multiple_of(MAX_LANES);
    let mut scaled = work.temp::<f32>(groups * queries * key_stride)?;
    scaled.fill(0.0);
    for (group, rows) in scaled.chunks_exact_mut(queries * key_stride).enumerate() {
        let group = problem.group(group);
        rows.chunks_exact_mut(key_stride).enumerate().for_each(|(i, row)| problem.read_query(isa, group.query(i), row));
    }
    let scaled = &*scaled;

    let (pieces, partial_len) = (problem.cells.div_ceil(PIECE_CELLS), value_stride + MAX_LANES);
    let mut partials = work.temp::<f32>(pieces * groups * queries * partial_len)?;
    let shared = SharedPtr(partials.as_mut_ptr());
    let lens = [queries * PIECE_CELLS, queries * PIECE_CELLS, PIECE_CELLS * key_stride.max(value_stride)];
    let cost = problem.cells.min(PIECE_CELLS) * (key_stride + value_stride) * queries.div_ceil(4);
    // A cell's heads usually lie together, so the groups of a piece are neighbours.
    work.split_with(pieces * groups, cost, lens.iter().sum(), |items, scratch| {
        let [scores, masks, staging] = carve(scratch, lens);
        let mut task = Task { isa, problem, key_stride, value_stride, scores, masks, staging };
        for item in items {
            let (first, group) = (item / groups * PIECE_CELLS, item % groups);
            // SAFETY: each item has its own partial results.
            let partials = unsafe { shared.slice(item * queries * partial_len, queries * partial_len) };
            let cells = first..problem.cells.min(first + PIECE_CELLS);
            task.attend(&problem.group(group), cells, &scaled[group * queries * key_stride..], partials);
        }
    })?;

    let partials = &*partials;
    work.split_with(groups * queries, pieces * partial_len / 4, problem.value_len, |rows, out: &mut [f32]| {
        for row in rows {
            let query = problem.group(row / queries).query(row % queries);
            let of_query = partials.chunks_exact(partial_len).skip(row).step_by(groups * queries);
            merge(isa, of_query.map(|partial| partial.split_at(value_stride)), problem.sink(query), out);
            problem.write(query, out);
        }
    })
}

fn merge<'a>(isa: Isa, partials: impl Iterator<Item = (&'a [f32], &'a [f32])> + Clone, sink: f32, out: &mut [f32]) {
    let partials = partials.filter(|(_, stats)| stats[TOTAL] != 0.0);
    let max = partials.clone().fold(sink.max(NO_MAX), |max, (_, stats)| max.max(stats[MAX]));
    let mut total = (sink - max).exp();
    out.fill(0.0);
    for (values, stats) in partials {
        let share = (stats[MAX] - max).exp();
        total += share * stats[TOTAL];
        dispatch!(isa, _s => out.iter_mut().zip(values).for_each(|(out, value)| *out += share * value));
    }
    let factor = normalizer(total);
    out.iter_mut().for_each(|out| *out *= factor);
}

struct Task<'a> {
    isa: Isa,
    problem: &'a Problem<'a>,
    key_stride: usize,
    value_stride: usize,
    /// A piece's worth for each query.
    scores: &'a mut [f32],
    masks: &'a mut [f32],
    staging: &'a mut [f32],
}

impl Task<'_> {
    fn attend(&mut self, group: &Group, piece: Range<usize>, scaled: &[f32], partials: &mut [f32]) {
        let Task { isa, problem, key_stride, value_stride, .. } = *self;
        let (queries, partial_len) = (problem.group_queries(), value_stride + MAX_LANES);
        let Coverage { visible, is_clear } = read_masks(isa, problem, group, 0..queries, piece.clone(), self.masks);
        if visible.is_empty() {
            return partials.chunks_exact_mut(partial_len).for_each(|partial| partial[value_stride + TOTAL] = 0.0);
        }
        let cells = piece.start + visible.start..piece.start + visible.end;

        let keys = make_loadable(isa, group.k.row_window(cells.clone()), self.staging);
        for_each_sweep(&keys, queries, (scaled, key_stride), (self.scores, PIECE_CELLS), |sweep| {
            // SAFETY: each query has a padded key's worth of input, and room for a piece's scores.
            unsafe { sweep.dot_rows(isa) }
        });

        for (i, partial) in partials.chunks_exact_mut(partial_len).enumerate() {
            let padded = &mut self.scores[i * PIECE_CELLS..][..cells.len().next_multiple_of(isa.lanes())];
            let (scores, padding) = padded.split_at_mut(cells.len());
            soft_cap(isa, scores, problem.params.softcap);
            if !is_clear {
                let (slope, mask) = (problem.slope(group.query(i)), &self.masks[i * piece.len()..][visible.clone()]);
                scores.iter_mut().zip(mask).for_each(|(score, mask)| *score += slope * mask);
            }
            padding.fill(f32::NEG_INFINITY);
            (partial[value_stride + MAX], partial[value_stride + TOTAL]) = exponentiate_row(isa, padded);
        }

        let (values, is_transposed) = (group.v.row_window(cells), group.v.is_transposed());
        let values = make_loadable(isa, if is_transposed { values.transposed() } else { values }, self.staging);
        for_each_sweep(&values, queries, (self.scores, PIECE_CELLS), (partials, partial_len), |sweep| {
            // SAFETY: each query has a padded weight for each cell, and room for a padded value.
            unsafe { if is_transposed { sweep.dot_rows(isa) } else { sweep.blend_rows(isa) } }
        });
    }
}

/// The matrix itself, or a copy in `staging` whose rows are padded with zeros to fill a vector.
fn make_loadable(isa: Isa, matrix: View, staging: &mut [f32]) -> View {
    if is_loadable(isa, &matrix) {
        return matrix;
    }
    let (len, rows) = (matrix.row_len().max(isa.lanes()), matrix.shape()[1]);
    if len > matrix.row_len() {
        staging[..len * rows].fill(0.0);
    }
    widen(isa, &matrix, staging, len);
    // SAFETY: each caller is done with one copy before it makes the next.
    unsafe { View::of_floats(staging, [len, rows], len) }
}

/// Takes the queries in batches. Their inputs and outputs are rows with the given strides.
fn for_each_sweep(
    matrix: &View,
    queries: usize,
    (inputs, input_stride): (&[f32], usize),
    (outputs, output_stride): (&mut [f32], usize),
    run: impl Fn(&Sweep),
) {
    const ROWS_AHEAD: usize = 16;
    let (inputs, outputs) = (inputs.as_ptr(), outputs.as_mut_ptr());
    for batch in input_batches(queries) {
        run(&Sweep {
            matrix,
            count: batch.len(),
            inputs: from_fn(|n| inputs.wrapping_add((batch.start + n) * input_stride)),
            outputs: from_fn(|n| outputs.wrapping_add((batch.start + n) * output_stride)),
            ahead: ROWS_AHEAD * matrix.strides()[1],
        });
    }
}
