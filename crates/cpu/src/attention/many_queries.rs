//! Attention for many queries, which is limited by arithmetic.
//!
//! Each lane holds a query. So both products are the matrix tile with K or V broadcast, and the softmax never crosses
//! lanes. A task takes a block of queries through the cache, and widens each tile of cells once for all of them.

use super::mask::{Coverage, Outline, read_masks};
use super::problem::{Group, Problem};
use super::scores::{EXP_VECTORS, NO_MAX, carve, exp_of_negatives, exponentiate, normalizer, pad, raise_max, soft_cap};
use crate::matmul::float::convert::{buffer_len, transpose, widen};
use crate::matmul::float::tile::{TILE_ROWS, Tile, panel_vectors, panel_width};
use crate::matmul::{Unit, runs};
use crate::simd::{Floats, MAX_LANES, Simd, dispatch};
use crate::work::{Job, Work};
use crate::{Isa, Result, View};
use std::array::from_fn;
use std::ops::Range;

/// Whole tile rows and whole vectors.
const TILE_CELLS: usize = 96;
/// The room for a block's queries and sums, which stay in the second-level cache.
const BLOCK_FLOATS: usize = 48 << 10;
const MAX_BLOCK_PANELS: usize = 24;

pub fn attend(work: &Work, problem: &Problem) -> Result {
    let (isa, width) = (work.isa, panel_width(work.isa));
    let (key_room, value_room) =
        (problem.key_len.next_multiple_of(MAX_LANES), problem.value_len.next_multiple_of(MAX_LANES));
    let panel_len = (key_room + value_room + 3) * width;
    let block_panels = (BLOCK_FLOATS / panel_len).clamp(2, MAX_BLOCK_PANELS);
    let longest = key_room.max(value_room).max(TILE_CELLS);
    let lens = [
        block_panels * panel_len,
        TILE_CELLS * key_room,
        TILE_CELLS * value_room,
        TILE_CELLS * width,
        TILE_CELLS * width,
        longest * width,
        buffer_len(longest),
    ];
    let panels = problem.group_queries().div_ceil(width);
    let cost = problem.cells.saturating_mul((key_room + value_room) * width / 8);
    let (unit, count) = (Unit::of(isa), problem.group_count() * panels);
    work.split_seated(unit.map(|_| Job::Attention), count, cost, lens.iter().sum(), |items, scratch, is_seated| {
        let unit = unit.filter(|_| is_seated);
        let [block, keys, values, scores, mask, rows, buffer] = carve(scratch, lens);
        let mut task =
            Task { isa, unit, problem, width, key_room, value_room, keys, values, scores, mask, rows, buffer };
        for (group, run) in runs(items, panels) {
            let (group, step) = (problem.group(group), run.len().div_ceil(run.len().div_ceil(block_panels)));
            for first in run.clone().step_by(step) {
                let panels = first..run.end.min(first + step);
                task.attend(&group, panels.clone(), &mut block[..panels.len() * panel_len]);
            }
        }
    })
}

/// A panel of queries on its way through the cache. Each field is rows of one element for each query.
struct Panel<'a> {
    queries: Range<usize>,
    scaled: &'a mut [f32],
    /// The values so far, each weighted by `e^(score - max)`, and the total of those weights.
    sums: &'a mut [f32],
    total: &'a mut [f32],
    max: &'a mut [f32],
    slope: &'a mut [f32],
}

struct Task<'a> {
    isa: Isa,
    /// It takes both products, if this thread has a seat there.
    unit: Option<Unit>,
    problem: &'a Problem<'a>,
    width: usize,
    key_room: usize,
    value_room: usize,
    /// A tile of K and of V, as each lies in the cache. For the unit, K has a row for each element, and V for each cell.
    keys: &'a mut [f32],
    values: &'a mut [f32],
    /// A row for each cell of the tile, and a column for each query of the panel.
    scores: &'a mut [f32],
    mask: &'a mut [f32],
    /// A row for each query, on its way into or out of the lanes.
    rows: &'a mut [f32],
    buffer: &'a mut [f32],
}

impl Task<'_> {
    fn attend(&mut self, group: &Group, panels: Range<usize>, block: &mut [f32]) {
        let Task { isa, problem, width, key_room, value_room, .. } = *self;
        let lens = [key_room * width, value_room * width, width, width, width];
        let mut for_each_panel = |visit: &mut dyn FnMut(usize, &mut Panel)| {
            for (index, room) in panels.clone().zip(block.chunks_exact_mut(lens.iter().sum())) {
                let [scaled, sums, total, max, slope] = carve(room, lens);
                let queries = index * width..problem.group_queries().min((index + 1) * width);
                visit(index - panels.start, &mut Panel { queries, scaled, sums, total, max, slope });
            }
        };
        let mut outlines = [Outline::default(); MAX_BLOCK_PANELS];
        for_each_panel(&mut |index, panel| {
            self.start(group, panel);
            outlines[index] = Outline::of(isa, problem, panel.queries.clone().map(|index| group.query(index)));
        });
        let visible_end = outlines.iter().fold(0, |end, outline| end.max(outline.hidden_from));
        for first in (0..visible_end).step_by(TILE_CELLS) {
            let (cells, mut is_widened) = (first..visible_end.min(first + TILE_CELLS), false);
            for_each_panel(&mut |index, panel| {
                let coverage = outlines[index].coverage(&cells).unwrap_or_else(|| {
                    read_masks(isa, problem, group, panel.queries.clone(), cells.clone(), self.rows)
                });
                if coverage.visible.is_empty() {
                    return;
                }
                if !std::mem::replace(&mut is_widened, true) {
                    self.widen_tile(group, cells.clone());
                }
                self.add_tile(panel, cells.len(), coverage);
            });
        }
        for_each_panel(&mut |_, panel| self.finish(group, panel));
    }

    fn start(&mut self, group: &Group, panel: &mut Panel) {
        let Task { isa, problem, width, key_room, .. } = *self;
        panel.sums.fill(0.0);
        panel.total.fill(0.0);
        panel.max.fill(NO_MAX);
        panel.slope.fill(1.0);
        for (lane, query) in panel.queries.clone().map(|index| group.query(index)).enumerate() {
            problem.read_query(isa, query, &mut self.rows[lane * key_room..]);
            panel.slope[lane] = problem.slope(query);
            let sink = problem.sink(query);
            if sink != f32::NEG_INFINITY {
                (panel.max[lane], panel.total[lane]) = (sink, 1.0);
            }
        }
        // SAFETY: the view is gone before the rows are written again.
        let rows = unsafe { View::of_floats(self.rows, [problem.key_len, panel.queries.len()], key_room) };
        transpose(isa, &rows, panel.scaled, width, self.buffer);
    }

    fn widen_tile(&mut self, group: &Group, cells: Range<usize>) {
        let (keys, values) = (group.k.row_window(cells.clone()), group.v.row_window(cells));
        match self.unit {
            Some(_) => transpose(self.isa, &keys, self.keys, TILE_CELLS, self.buffer),
            None => widen(self.isa, &keys, self.keys, self.key_room),
        }
        match (self.problem.v.is_transposed(), self.unit) {
            (true, Some(_)) => transpose(self.isa, &values.transposed(), self.values, self.value_room, self.buffer),
            (true, None) => widen(self.isa, &values.transposed(), self.values, TILE_CELLS),
            (false, _) => widen(self.isa, &values, self.values, self.value_room),
        }
    }

    /// Adds the tile that is widened, whose mask is in `rows`.
    fn add_tile(&mut self, panel: &mut Panel, cells: usize, Coverage { visible, is_clear }: Coverage) {
        let Task { isa, problem, width, key_room, value_room, .. } = *self;
        let scores = &mut self.scores[..visible.len() * width];
        let queries = &panel.scaled[..problem.key_len * width];
        match self.unit {
            Some(unit) => unit.multiply_panel(queries, &self.keys[visible.start..], TILE_CELLS, scores, false),
            None => multiply(isa, queries, &self.keys[visible.start * key_room..], [1, key_room], scores, false),
        }
        soft_cap(isa, scores, problem.params.softcap);

        if !is_clear {
            // SAFETY: the view is gone before the rows are written again.
            let rows = unsafe { View::of_floats(self.rows, [cells, panel.queries.len()], cells) };
            transpose(isa, &rows, self.mask, width, self.buffer);
            dispatch!(isa, s => add_mask(s, scores, &self.mask[visible.start * width..], panel.slope));
        }
        let padded = pad(isa, self.scores, visible.len() * width);
        dispatch!(isa, s => weigh(s, padded, panel));

        let (weights, sums) = (&padded[..visible.len() * width], &mut panel.sums[..problem.value_len * width]);
        if let Some(unit) = self.unit {
            return unit.multiply_panel(weights, &self.values[visible.start * value_room..], value_room, sums, true);
        }
        let [cell_step, element_step] = if problem.v.is_transposed() { [1, TILE_CELLS] } else { [value_room, 1] };
        let values = &self.values[visible.start * cell_step..];
        multiply(isa, weights, values, [cell_step, element_step], sums, true);
    }

    fn finish(&mut self, group: &Group, panel: &mut Panel) {
        let Task { isa, problem, width, value_room, .. } = *self;
        // SAFETY: the view is gone before the sums are written again.
        let sums = unsafe { View::of_floats(panel.sums, [width, value_room], width) };
        transpose(isa, &sums, self.rows, value_room, self.buffer);
        for ((index, row), &total) in panel.queries.clone().zip(self.rows.chunks_mut(value_room)).zip(&*panel.total) {
            let (row, factor) = (&mut row[..problem.value_len], normalizer(total));
            row.iter_mut().for_each(|value| *value *= factor);
            problem.write(group.query(index), row);
        }
    }
}

/// `out[row][lane] = Σ matrix[row · stride + i · step] · panel[i][lane]`
fn multiply(isa: Isa, panel: &[f32], matrix: &[f32], [step, stride]: [usize; 2], out: &mut [f32], accumulate: bool) {
    let width = panel_width(isa);
    let (depth, rows) = (panel.len() / width, out.len() / width);
    assert!((rows - 1) * stride + (depth - 1) * step < matrix.len());
    let out = out.as_mut_ptr();
    let mut tile = Tile {
        panel: panel.as_ptr(),
        depth,
        rows: TILE_ROWS,
        inputs: from_fn(|row| matrix.as_ptr().wrapping_add(row * stride)),
        step,
        outputs: from_fn(|row| out.wrapping_add(row * width)),
        accumulate,
        has_far_outputs: false,
    };
    for left in (1..=rows).rev().step_by(TILE_ROWS) {
        if left < TILE_ROWS {
            tile.rows = left;
            tile.inputs = from_fn(|row| tile.inputs[row.min(left - 1)]);
            tile.outputs = from_fn(|row| tile.outputs[row.min(left - 1)]);
        }
        // SAFETY: the sizes come from the slices, or were checked.
        unsafe { tile.multiply(isa) };
        tile.inputs = tile.inputs.map(|input| input.wrapping_add(TILE_ROWS * stride));
        tile.outputs = tile.outputs.map(|output| output.wrapping_add(TILE_ROWS * width));
    }
}

#[inline(always)]
fn add_mask<S: Simd>(s: S, scores: &mut [f32], mask: &[f32], slope: &[f32]) {
    let width = const { panel_vectors(S::REGISTERS) * S::LANES };
    let slope = &slope[..width];
    for (scores, mask) in scores.chunks_exact_mut(width).zip(mask.chunks_exact(width)) {
        for lane in (0..width).step_by(S::LANES) {
            let masked = s.read(&mask[lane..], 0.0).mul_add(s.read(&slope[lane..], 0.0), s.read(&scores[lane..], 0.0));
            s.write(masked, &mut scores[lane..]);
        }
    }
}

/// Turns padded scores into weights. What the panel has summed so far moves to the same new maximum.
#[inline(always)]
fn weigh<S: Simd>(s: S, scores: &mut [f32], panel: &mut Panel) {
    // If a panel is narrower than `EXP_VECTORS`, vector `v` holds the same queries as `v % vectors`.
    let vectors = const { panel_vectors(S::REGISTERS) };
    let lanes = |v: usize| v % vectors * S::LANES..(v % vectors + 1) * S::LANES;
    let mut old_max = [s.zero(); EXP_VECTORS];
    for v in 0..EXP_VECTORS {
        old_max[v] = s.read(&panel.max[lanes(v)], 0.0);
    }
    let (mut max, mut decay) = (old_max, old_max);
    raise_max(s, scores, &mut max);
    for v in 0..EXP_VECTORS {
        max[v] = max[v].max(max[(v + vectors) % EXP_VECTORS]);
        decay[v] = old_max[v] - max[v];
    }
    exp_of_negatives(s, &mut decay);
    for sums in panel.sums.chunks_exact_mut(vectors * S::LANES) {
        for v in 0..vectors {
            s.write(s.read(&sums[lanes(v)], 0.0) * decay[v], &mut sums[lanes(v)]);
        }
    }
    let totals = exponentiate(s, scores, max);
    for v in 0..vectors {
        let mut total = s.read(&panel.total[lanes(v)], 0.0) * decay[v];
        for same in (v..EXP_VECTORS).step_by(vectors) {
            total = total + totals[same];
        }
        s.write(total, &mut panel.total[lanes(v)]);
        s.write(max[v], &mut panel.max[lanes(v)]);
    }
}
