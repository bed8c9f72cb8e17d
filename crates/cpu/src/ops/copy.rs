//! Copies between any two layouts and types, and the ops that are nothing more.

use super::Binary;
use super::binary::binary;
use super::patches::copy_run;
use crate::error::ensure_fit;
use crate::layout::join_rows;
use crate::matmul::float::convert::{buffer_len, transpose};
use crate::rows::{PIECE, SLAB, STREAMING_GAIN, Stage};
use crate::simd::{dispatch, prefetch};
use crate::work::Work;
use crate::{Result, View};
use rggml_quant::Type;

/// A tile fits the first-level cache, and takes several whole cache lines from each row on both sides. It goes through
/// scratch, since rows that lie a power of two apart would push each other out of the cache before they were finished.
const TILE_ROWS: usize = 64;
const TILE_COLUMNS: usize = 64;
const CACHE_LINE: usize = 64;
/// What it costs to start on a row, as [`Work::split`] counts.
const ROW_COST: usize = 32;

/// Copies the elements in order, so the shapes may differ. Within one type, every bit is kept.
pub fn copy(work: &Work, src: &View, dst: &View) -> Result {
    if dst.is_empty() || src == dst {
        return Ok(());
    }
    let same_type = src.ty() == dst.ty();
    let matched = match src.shape() == dst.shape() {
        true => Ok([*src, *dst]),
        false => (dst.reshaped(src.shape()).map(|dst| [*src, dst]))
            .or_else(|_| src.reshaped(dst.shape()).map(|src| [src, *dst])),
    };
    let Some(mut views) = matched.ok().filter(|_| same_type || !src.overlaps(dst)) else {
        let has_no_blocks = !src.ty().is_quantized() && !dst.ty().is_quantized();
        if src.element_count() > SLAB && has_no_blocks && !src.overlaps(dst) {
            return copy_runs(work, src, dst);
        }
        let stage = Stage::new(work, dst);
        let between = stage.tensor(if same_type { src.ty() } else { Type::F32 }, src.shape())?;
        copy(work, src, &between)?;
        return copy(work, &between.reshaped(dst.shape())?, dst);
    };
    if views[1].may_overlap_itself() {
        let [src, dst] = &views;
        // One thread writes in order, so that the last element wins.
        dst.row_indices(0..dst.row_count()).for_each(|index| src.line(index).copy_to(work.isa, dst.line(index)));
        return Ok(());
    }
    if same_type {
        views = views.map(|view| view.bits_as_f32());
    }
    if !src.ty().is_quantized() && !dst.ty().is_quantized() {
        views = in_memory_order(views);
    }
    join_rows(&mut views);
    let [src, dst] = &views;
    if src.has_dense_rows() || src.shape()[1] == 1 {
        copy_rows(work, src, dst);
        Ok(())
    } else {
        copy_tiles(work, src, dst)
    }
}

/// Puts first the dimension along which the destination is densest, and next the source's if that is another.
fn in_memory_order([src, dst]: [View; 2]) -> [View; 2] {
    let sparseness = |view: &View, dim: usize| (view.shape()[dim] == 1, view.strides()[dim]);
    let mut order = [0, 1, 2, 3];
    order.sort_by_key(|&dim| sparseness(&dst, dim));
    let densest = (0..4).min_by_key(|&place| sparseness(&src, order[place])).unwrap_or(0);
    if densest > 1 {
        order[1..=densest].rotate_right(1);
    }
    [src.permuted(order), dst.permuted(order)]
}

fn copy_rows(work: &Work, src: &View, dst: &View) {
    let (isa, len) = (work.isa, dst.row_len());
    let cost = |len: usize| match dst.ty() == src.ty() {
        true if src.has_dense_rows() && dst.has_dense_rows() => 2 * len.div_ceil(STREAMING_GAIN) + ROW_COST,
        false if dst.ty().is_quantized() => 16 * len,
        _ => 2 * len,
    };
    if len <= 2 * PIECE {
        // Short rows that lie far apart defeat the CPU's own prefetching.
        const ROWS_AHEAD: usize = 8;
        let lines = src.ty().row_bytes(len).div_ceil(CACHE_LINE);
        let fetched_lines = if lines <= 8 && src.has_dense_rows() { lines } else { 0 };
        return work.split(dst.row_count(), cost(len), |rows| {
            for index in dst.row_indices(rows) {
                let upcoming = src.row_ptr(index).wrapping_add(ROWS_AHEAD.wrapping_mul(src.strides()[1]));
                (0..fetched_lines).for_each(|line| prefetch(upcoming.wrapping_add(line * CACHE_LINE)));
                src.line(index).copy_to(isa, dst.line(index));
            }
        });
    }
    let pieces = len.div_ceil(PIECE);
    work.split(dst.row_count() * pieces, cost(PIECE), |items| {
        let rows = items.start / pieces..items.end.div_ceil(pieces);
        for (row, index) in rows.clone().zip(dst.row_indices(rows)) {
            let columns = items.start.saturating_sub(row * pieces) * PIECE..len.min((items.end - row * pieces) * PIECE);
            src.line(index).part(columns.clone()).copy_to(isa, dst.line(index).part(columns));
        }
    });
}

/// Between views whose rows differ in length, in runs that end where a row of either does.
fn copy_runs(work: &Work, src: &View, dst: &View) -> Result {
    ensure_fit(src.element_count() == dst.element_count())?;
    let (isa, from_len, to_len) = (work.isa, src.row_len(), dst.row_len());
    work.split(dst.row_count(), 4 * to_len, |rows| {
        let mut place = rows.start * to_len;
        while place < rows.end * to_len {
            let len = (from_len - place % from_len).min(to_len - place % to_len);
            let run = |view: &View| {
                let start = place % view.row_len();
                view.line(view.row_index(place / view.row_len())).part(start..start + len)
            };
            run(src).copy_to(isa, run(dst));
            place += len;
        }
    });
    Ok(())
}

fn copy_tiles(work: &Work, src: &View, dst: &View) -> Result {
    let (isa, [width, height, planes, batches]) = (work.isa, dst.shape());
    let (across, down) = (width.div_ceil(TILE_COLUMNS), height.div_ceil(TILE_ROWS));
    // A trip through `f32` would quieten a signalling NaN of another type.
    let turns = src.is_transposed() && (src.ty() == Type::F32 || src.ty() != dst.ty());
    let (count, cost) = (across * down * planes * batches, 4 * width.min(TILE_COLUMNS) * height.min(TILE_ROWS));
    work.split_with(count, cost, TILE_ROWS * TILE_COLUMNS + buffer_len(TILE_ROWS), |tiles, scratch: &mut [f32]| {
        let (turned, buffer) = scratch.split_at_mut(TILE_ROWS * TILE_COLUMNS);
        for tile in tiles {
            let (top, left, matrix) =
                (tile / across % down * TILE_ROWS, tile % across * TILE_COLUMNS, tile / down / across);
            let (rows, columns) = (top..height.min(top + TILE_ROWS), left..width.min(left + TILE_COLUMNS));
            let (plane, batch) = (matrix % planes, matrix / planes);
            let out = |row: usize| dst.line([row, plane, batch]).part(columns.clone());
            if turns && rows.len() >= 8 && columns.len() >= 8 {
                let lines =
                    src.plane([plane, batch]).transposed().narrowed(0, rows.clone()).narrowed(1, columns.clone());
                let stride = columns.len().next_multiple_of(isa.lanes());
                transpose(isa, &lines, turned, stride, buffer);
                let turned = rows.zip(turned.chunks(stride));
                if !dst.has_f32_rows() {
                    turned.for_each(|(row, turned)| out(row).write(isa, &turned[..columns.len()]));
                    continue;
                }
                // Each row that is written asks for a row of the next tile's source, which the CPU would not foresee.
                let (step, bytes) = (lines.strides()[1], lines.ty().row_bytes(lines.row_len()));
                let mut upcoming = lines.data().wrapping_add(TILE_COLUMNS.wrapping_mul(step));
                dispatch!(isa, s => for (row, turned) in turned {
                    (0..bytes).step_by(CACHE_LINE).for_each(|at| prefetch(upcoming.wrapping_add(at)));
                    upcoming = upcoming.wrapping_add(step);
                    let to = dst.row_ptr([row, plane, batch]).cast::<f32>().wrapping_add(left);
                    // SAFETY: the destination has `f32` rows, and only this tile has this part.
                    unsafe { copy_run(s, turned[..columns.len()].as_ptr(), 1, to, columns.len()) };
                });
            } else {
                rows.for_each(|row| src.line([row, plane, batch]).part(columns.clone()).copy_to(isa, out(row)));
            }
        }
    })
}

pub fn concat(work: &Work, dim: usize, first: &View, second: &View, dst: &View) -> Result {
    let seam = first.shape()[dim];
    copy(work, first, &dst.narrowed(dim, 0..seam))?;
    copy(work, second, &dst.narrowed(dim, seam..dst.shape()[dim]))
}

pub fn repeat(work: &Work, src: &View, dst: &View) -> Result {
    let (isa, period, len) = (work.isa, src.row_len(), dst.row_len());
    work.split(dst.row_count(), 2 * len, |rows| {
        for index in dst.row_indices(rows) {
            let (from, to) = (src.line(src.repeated_index(index)), dst.line(index));
            match period {
                1 => from.first_repeated(len).copy_to(isa, to),
                _ => (0..len).step_by(period).for_each(|start| from.copy_to(isa, to.part(start..start + period))),
            }
        }
    });
    Ok(())
}

/// Where in a tensor a smaller one goes, in bytes, and whether it is added to what is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patch {
    pub offset: usize,
    pub strides: [usize; 3],
    pub adds: bool,
}

pub fn patch(work: &Work, patch: Patch, base: &View, values: &View, dst: &View) -> Result {
    let [row, plane, batch] = patch.strides;
    ensure_fit(values.row_len().is_multiple_of(dst.ty().block_len()))?;
    let window = dst.window(patch.offset, values.shape(), [dst.ty().block_bytes(), row, plane, batch])?;
    copy(work, base, dst)?;
    if !patch.adds {
        return copy(work, values, &window);
    }
    if !window.may_overlap_itself() {
        return binary(work, Binary::Add, &window, values, &window);
    }
    // Rows that share elements are added one after another.
    window.row_indices(0..window.row_count()).try_for_each(|index| {
        let row_of = |view: View| (0..3).fold(view, |view, dim| view.narrowed(dim + 1, index[dim]..index[dim] + 1));
        binary(work, Binary::Add, &row_of(window), &row_of(*values), &row_of(window))
    })
}
