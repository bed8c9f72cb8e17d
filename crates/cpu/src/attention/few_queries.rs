//! Attention for a few queries, as in decoding, which is limited by reading the cache.
//!
//! The cache is cut into pieces before the threads start, so that they can share even one head and every run rounds
//! alike. A task reads a piece once for all of a batch's queries. Each query's partial results are then merged.
//!
//! Partial results for every piece would grow with the cache. So the pieces are dealt in turn into a limited number of
//! piles, and a task sums its pile's as it goes:
//!
//! ```text
//! for each pile p, on any thread:  partial[p] = piece p + piece (p + piles) + piece (p + 2 · piles) + ...
//! for each query, on any thread:   result = partial[0] + partial[1] + ...
//! ```
//!
//! Dealing in turn keeps the piles even when a mask leaves only a window of the cache.

use super::mask::{Coverage, Outline, read_masks};
use super::problem::{Group, Problem};
use super::scores::{EXP_VECTORS, NO_MAX, carve, exponentiate_row, normalizer, pad, soft_cap};
use crate::matmul::float::convert::widen;
use crate::matmul::float::format::is_loadable;
use crate::matmul::float::gemv::{Ahead, Gemv, STREAMS, input_batches, step_count};
use crate::simd::{MAX_LANES, dispatch};
use crate::work::{SharedPtr, Work};
use crate::{Isa, Result, View};
use rggml_fallible::try_vec;
use std::array::from_fn;
use std::ops::Range;

/// The most cells in a piece, and the most scores, which stay in the second-level cache.
const PIECE_CELLS: usize = 1024;
const PIECE_SCORES: usize = 32 << 10;
/// The room for partial results that each thread brings, and the piles that it gets even if they need more.
const THREAD_PARTIALS: usize = 128 << 10;
const THREAD_PILES: usize = 4;
/// Batches are taken a few at a time, with about this many queries in all.
const ROUND_QUERIES: usize = 1024;
const TURN_STEPS: usize = 8;
const TURN_CELLS: usize = TURN_STEPS * STREAMS;

/// A partial result is a query's weighted values, padded to whole vectors, and then these.
const MAX: usize = 0;
const TOTAL: usize = 1;

/// Lengths in elements.
#[derive(Clone, Copy)]
struct Layout {
    /// In one group.
    queries: usize,
    key: usize,
    value: usize,
    partial: usize,
    /// Padded for [`pad`].
    piece: usize,
}

pub fn attend(work: &Work, problem: &Problem) -> Result {
    let (batch_groups, count) = (problem.batch_groups(), problem.group_count());
    let step = ROUND_QUERIES.div_ceil(batch_groups * problem.group_queries()) * batch_groups;
    for first in (0..count).step_by(step) {
        attend_batches(work, problem, &try_vec((first..count.min(first + step)).map(|index| problem.group(index)))?)?;
    }
    Ok(())
}

/// `groups` are those of some whole batches.
fn attend_batches(work: &Work, problem: &Problem, groups: &[Group]) -> Result {
    let (isa, queries) = (work.isa, problem.group_queries());
    let [key, value] = [problem.key_len, problem.value_len].map(|len| len.next_multiple_of(MAX_LANES));
    let query = |row: usize| groups[row / queries].query(row % queries);
    let (rows, batch_rows) = (groups.len() * queries, problem.batch_groups() * queries);

    let outline = Outline::of(isa, problem, (0..rows).map(query));
    let cells = outline.hidden_from.max(1);
    let largest_piece = (PIECE_SCORES / batch_rows).clamp(4 * TURN_CELLS, PIECE_CELLS);
    let pieces = cells.div_ceil(largest_piece).next_multiple_of(work.threads());
    let piece = cells.div_ceil(pieces).next_multiple_of(TURN_CELLS);
    let (pieces, room) = (cells.div_ceil(piece), piece.next_multiple_of(EXP_VECTORS * isa.lanes()));
    let layout = Layout { queries, key, value, partial: value + MAX_LANES, piece: room };

    let mut scaled = work.temp::<f32>(rows * key)?;
    for (row, scaled) in scaled.chunks_exact_mut(key).enumerate() {
        problem.read_query(isa, query(row), scaled);
        scaled[problem.key_len..].fill(0.0);
    }
    let scaled = &*scaled;

    let (batches, item_len) = (rows / batch_rows, batch_rows * layout.partial);
    let thread_piles = (THREAD_PARTIALS / item_len).max(THREAD_PILES).div_ceil(batches);
    let piles = pieces.min(thread_piles * work.threads());
    let mut partials = work.temp::<f32>(batches * piles * item_len)?;
    let shared = SharedPtr(partials.as_mut_ptr());
    let lens =
        [batch_rows * room, batch_rows * piece, piece * key.max(value), if piles < pieces { item_len } else { 0 }];
    let cost = (cells.min(piece) * (key + value) * batch_rows.div_ceil(4)).saturating_mul(pieces / piles);
    work.split_with(batches * piles, cost, lens.iter().sum(), |items, scratch| {
        let [scores, masks, buffer, latest] = carve(scratch, lens);
        let mut task = Task { isa, problem, layout, outline, groups: &[], next_piece: 0, scores, masks, buffer };
        for item in items {
            let (batch, pile) = (item / piles, item % piles);
            task.groups = &groups[batch * problem.batch_groups()..][..problem.batch_groups()];
            // SAFETY: each item has its own partial results.
            let partials = unsafe { shared.slice(item * item_len, item_len) };
            for index in (pile..pieces).step_by(piles) {
                task.next_piece = if index + piles < pieces { index + piles } else { pile + 1 } * piece;
                let (cells, scaled) =
                    (index * piece..cells.min((index + 1) * piece), &scaled[batch * batch_rows * key..]);
                let is_visible = task.attend(cells, scaled, if index == pile { partials } else { latest });
                if index > pile && is_visible {
                    absorb(isa, layout, partials, latest);
                }
            }
        }
    })?;

    let partials = &*partials;
    work.split_with(rows, piles * layout.partial / 2, problem.value_len, |rows, out: &mut [f32]| {
        for row in rows {
            let items = partials[row / batch_rows * piles * item_len..].chunks_exact(item_len).take(piles);
            let of_query = items.map(|item| item[row % batch_rows * layout.partial..].split_at(value));
            merge(isa, of_query, problem.sink(query(row)), out);
            problem.write(query(row), out);
        }
    })
}

/// Adds each query's partial result in `more` to its own in `sums`. Both move to the larger of their maxima.
fn absorb(isa: Isa, Layout { value, partial, .. }: Layout, sums: &mut [f32], more: &[f32]) {
    for (sum, more) in sums.chunks_exact_mut(partial).zip(more.chunks_exact(partial)) {
        let ([old_max, old_total], [new_max, new_total]) =
            ([MAX, TOTAL].map(|i| sum[value + i]), [MAX, TOTAL].map(|i| more[value + i]));
        // A query that has seen nothing has no maximum.
        if old_total == 0.0 {
            sum.copy_from_slice(more);
        } else if new_total != 0.0 {
            let decay = (-(old_max - new_max).abs()).exp();
            let (old, new) = if old_max < new_max { (decay, 1.0) } else { (1.0, decay) };
            dispatch!(isa, _s => sum[..value].iter_mut().zip(more).for_each(|(sum, more)| *sum = old * *sum + new * more));
            (sum[value + MAX], sum[value + TOTAL]) = (old_max.max(new_max), old * old_total + new * new_total);
        }
    }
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
    layout: Layout,
    outline: Outline,
    /// Those of one batch.
    groups: &'a [Group],
    /// The cell at which the thread is likely to go on after this piece.
    next_piece: usize,
    /// A piece's worth for each of the groups' queries.
    scores: &'a mut [f32],
    masks: &'a mut [f32],
    buffer: &'a mut [f32],
}

impl Task<'_> {
    /// Returns whether any query sees any of the piece.
    fn attend(&mut self, piece: Range<usize>, scaled: &[f32], partials: &mut [f32]) -> bool {
        let Task { isa, problem, layout, groups, .. } = *self;
        let mask_planes = problem.mask.map_or(1, |mask| mask.shape()[2]);
        let masked_groups = if mask_planes == 1 { 1 } else { groups.len() };
        let Coverage { visible, is_clear } = self.outline.coverage(&piece).unwrap_or_else(|| {
            (groups[..masked_groups].iter())
                .zip(self.masks.chunks_mut(layout.queries * piece.len()))
                .map(|(group, masks)| read_masks(isa, problem, group, 0..layout.queries, piece.clone(), masks))
                .fold(Coverage::OF_NO_QUERY, Coverage::union)
        });
        partials.fill(0.0);
        if visible.is_empty() {
            return false;
        }
        let cells = piece.start + visible.start..piece.start + visible.end;

        self.score(cells.clone(), scaled);
        let rows = self.scores.chunks_exact_mut(layout.piece).zip(partials.chunks_exact_mut(layout.partial));
        for (i, (row, partial)) in rows.enumerate() {
            let scores = &mut row[..cells.len()];
            soft_cap(isa, scores, problem.params.softcap);
            if !is_clear {
                let slope = problem.slope(groups[i / layout.queries].query(i % layout.queries));
                let mask = &self.masks[i % (masked_groups * layout.queries) * piece.len()..][visible.clone()];
                scores.iter_mut().zip(mask).for_each(|(score, mask)| *score += slope * mask);
            }
            let stats = &mut partial[layout.value..];
            (stats[MAX], stats[TOTAL]) = exponentiate_row(isa, pad(isa, row, cells.len()));
        }
        if problem.v.is_transposed() {
            self.sum_columns(cells, partials)
        } else {
            self.sum_rows(cells, partials)
        }
        true
    }

    fn score(&mut self, cells: Range<usize>, scaled: &[f32]) {
        let Task { isa, layout: Layout { queries, key, piece, .. }, groups, .. } = *self;
        for turn in Turn::all(isa, &groups[0].k, &cells) {
            for (index, group) in groups.iter().enumerate() {
                let ahead = if turn.is_last && !group.v.is_transposed() {
                    turn.ahead(groups, index, |group| &group.v, cells.start)
                } else {
                    turn.ahead(groups, index, |group| &group.k, cells.start + turn.steps.end)
                };
                let keys = make_loadable(isa, group.k.row_window(cells.clone()), self.buffer);
                let inputs = (&scaled[index * queries * key..], key);
                let outputs = (&mut self.scores[index * queries * piece..], piece);
                // SAFETY: each query has a padded key's worth of input, and room for a piece's scores.
                for_each_gemv(&keys, &turn.steps, ahead, (isa, queries), inputs, outputs, |gemv| unsafe {
                    gemv.dot_rows(isa)
                });
            }
        }
    }

    fn sum_rows(&mut self, cells: Range<usize>, partials: &mut [f32]) {
        let Task { isa, layout: Layout { queries, partial, piece, .. }, groups, .. } = *self;
        for turn in Turn::all(isa, &groups[0].v, &cells) {
            for (index, group) in groups.iter().enumerate() {
                let ahead = if turn.is_last {
                    turn.ahead(groups, index, |group| &group.k, self.next_piece)
                } else {
                    turn.ahead(groups, index, |group| &group.v, cells.start + turn.steps.end)
                };
                let values = make_loadable(isa, group.v.row_window(cells.clone()), self.buffer);
                let inputs = (&self.scores[index * queries * piece..], piece);
                let outputs = (&mut partials[index * queries * partial..], partial);
                // SAFETY: each query has a weight for each cell, and room for a padded value.
                for_each_gemv(&values, &turn.steps, ahead, (isa, queries), inputs, outputs, |gemv| unsafe {
                    gemv.blend_rows(isa)
                });
            }
        }
    }

    /// As [`Task::sum_rows`], for a transposed V.
    fn sum_columns(&mut self, cells: Range<usize>, partials: &mut [f32]) {
        let Task { isa, problem, layout: Layout { queries, partial, piece, .. }, groups, .. } = *self;
        for (index, group) in groups.iter().enumerate() {
            let values = make_loadable(isa, group.v.row_window(cells.clone()).transposed(), self.buffer);
            let (steps, ahead) = (0..step_count(problem.value_len), Ahead::of_step(&values, 1));
            let inputs = (&self.scores[index * queries * piece..], piece);
            let outputs = (&mut partials[index * queries * partial..], partial);
            // SAFETY: each query has a padded weight for each cell, and room for a value.
            for_each_gemv(&values, &steps, ahead, (isa, queries), inputs, outputs, |gemv| unsafe {
                gemv.dot_rows(isa)
            });
        }
    }
}

/// Some steps through a piece of K or V.
///
/// A cell's heads usually lie together. So all the groups take a few steps in turn, and memory is read nearly in order.
struct Turn {
    steps: Range<usize>,
    step_count: usize,
    is_last: bool,
}

impl Turn {
    fn all(isa: Isa, cache: &View, cells: &Range<usize>) -> impl Iterator<Item = Turn> + use<> {
        let step_count = step_count(cells.len());
        // What has to be widened is taken whole.
        let len = if is_loadable(isa, cache) { TURN_STEPS } else { step_count };
        (0..step_count).step_by(len).map(move |first| Turn {
            steps: first..step_count.min(first + len),
            step_count,
            is_last: first + len >= step_count,
        })
    }

    /// A group's part in prefetching a turn like this one, which starts at `cell`.
    #[inline]
    fn ahead(&self, groups: &[Group], index: usize, cache: impl Fn(&Group) -> &View, cell: usize) -> Ahead {
        let own = cache(&groups[index]);
        let (row_bytes, stride) = (own.ty().row_bytes(own.row_len()), own.strides()[1]);
        let gap = self.step_count * stride;
        if stride == groups.len() * row_bytes {
            let start = cache(&groups[0]).data().wrapping_add(cell * stride + index * self.steps.len() * row_bytes);
            Ahead { start, gap, pitch: row_bytes }
        } else {
            Ahead { start: own.data().wrapping_add(cell * stride), gap, pitch: stride }
        }
    }
}

/// The matrix itself, or a copy in `buffer` whose rows are padded with zeros to fill a vector.
fn make_loadable(isa: Isa, matrix: View, buffer: &mut [f32]) -> View {
    if is_loadable(isa, &matrix) {
        return matrix;
    }
    let (len, rows) = (matrix.row_len().max(isa.lanes()), matrix.shape()[1]);
    if len > matrix.row_len() {
        buffer[..len * rows].fill(0.0);
    }
    widen(isa, &matrix, buffer, len);
    // SAFETY: each caller is done with one copy before it makes the next.
    unsafe { View::of_floats(buffer, [len, rows], len) }
}

/// Takes the queries in batches. Their inputs and outputs are rows with the given strides.
fn for_each_gemv(
    matrix: &View,
    steps: &Range<usize>,
    ahead: Ahead,
    (isa, queries): (Isa, usize),
    (inputs, input_stride): (&[f32], usize),
    (outputs, output_stride): (&mut [f32], usize),
    run: impl Fn(&Gemv),
) {
    let (inputs, outputs) = (inputs.as_ptr(), outputs.as_mut_ptr());
    for batch in input_batches(isa, queries) {
        run(&Gemv {
            matrix,
            steps: steps.clone(),
            count: batch.len(),
            inputs: from_fn(|n| inputs.wrapping_add((batch.start + n) * input_stride)),
            outputs: from_fn(|n| outputs.wrapping_add((batch.start + n) * output_stride)),
            ahead: ahead.part(matrix, steps.len(), &batch, queries),
        });
    }
}
