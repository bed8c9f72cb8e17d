//! Rows picked by a tensor of indices.

use super::Binary;
use super::fill::fill;
use crate::error::ensure_fit;
use crate::rows::PIECE;
use crate::work::Work;
use crate::{Result, View};
use std::ops::Range;
use std::sync::OnceLock;

/// Fails unless every element of `ids` is below `len`.
pub fn check_choices(ids: &View, len: usize) -> Result {
    check_each(ids, |position| ids.choice(position, len))
}

/// The same, but -1 passes too.
pub fn check_optional_choices(ids: &View, len: usize) -> Result {
    check_each(ids, |position| ids.optional_choice(position, len))
}

fn check_each<T>(ids: &View, check: impl Fn([usize; 3]) -> Result<T>) -> Result {
    let mut rows = ids.row_indices(0..ids.row_count());
    rows.try_for_each(|[i1, i2, _]| (0..ids.row_len()).try_for_each(|i0| check([i0, i1, i2]).map(drop)))
}

/// As [`Work::split`], for a loop that can fail.
fn try_split(work: &Work, count: usize, cost: usize, body: impl Fn(Range<usize>) -> Result + Sync) -> Result {
    let failure = OnceLock::new();
    work.split(count, cost, |items| {
        if let Err(error) = body(items) {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

pub fn get_rows(work: &Work, table: &View, ids: &View, dst: &View) -> Result {
    let (isa, len) = (work.isa, dst.row_len());
    // A recurrent model's whole state is one row, which is worth sharing out.
    let pieces = len.div_ceil(8 * PIECE);
    try_split(work, dst.row_count() * pieces, 2 * len / pieces, |items| {
        items.into_iter().try_for_each(|item| {
            let (index @ [_, plane, batch], start) = (dst.row_index(item / pieces), item % pieces * 8 * PIECE);
            let (row, columns) = (ids.choice(index, table.shape()[1])?, start..len.min(start + 8 * PIECE));
            table.line([row, plane, batch]).part(columns.clone()).copy_to(isa, dst.line(index).part(columns));
            Ok(())
        })
    })
}

/// `ids` repeats along the planes and batches of `src`. Of rows with the same index, the last wins.
///
/// So that no two threads write one row, they share out the destination and not the source. Each task takes a band
/// of the destination's rows, reads all the indices in order, and copies the rows that fall in its band.
pub fn set_rows(work: &Work, src: &View, ids: &View, dst: &View) -> Result {
    if src.is_empty() {
        return Ok(());
    }
    let (isa, [len, rows, planes, batches], choices) = (work.isa, src.shape(), dst.shape()[1]);
    // Several bands for a thread even out unlike cores, but short rows do not repay reading the indices again.
    let bands = (work.threads() * (len / 16).clamp(1, 4)).div_ceil(planes * batches).min(rows);
    let row_cost = (len * if dst.ty().is_quantized() { 16 } else { 2 }).max(8);
    try_split(work, planes * batches * bands, rows.div_ceil(bands) * row_cost, |items| {
        for matrix in items.start / bands..items.end.div_ceil(bands) {
            let (plane, batch) = (matrix % planes, matrix / planes);
            let [i1, i2, _] = ids.repeated_index([plane, batch, 0]);
            let choice = |row| ids.choice([row, i1, i2], choices);
            // A cache's indices rise, so bands between the first and the last get equal work. The outer two are open.
            let (first, last) = (choice(0)?, choice(rows - 1)?);
            let edge = |item: usize| match item.saturating_sub(matrix * bands) {
                0 => 0,
                band if band < bands => first.min(last) + (first.abs_diff(last) + 1).div_ceil(bands) * band,
                _ => choices,
            };
            let own = edge(items.start)..edge(items.end);
            let place = |row| choice(row).map(|place| own.contains(&place).then_some(place));
            if len == 1 {
                // llama.cpp fills a transposed cache through rows of one element.
                let index = [0, plane, batch];
                src.transposed().line(index).scatter(isa, dst.transposed().line(index), place)?;
                continue;
            }
            for row in 0..rows {
                if let Some(place) = place(row)? {
                    src.line([row, plane, batch]).copy_to(isa, dst.line([place, plane, batch]));
                }
            }
        }
        Ok(())
    })
}

/// Sums each row of `gradient` into the row that it was taken from. Rows may be picked twice, so threads share columns.
pub fn get_rows_back(work: &Work, gradient: &View, ids: &View, dst: &View) -> Result {
    const COLUMNS: usize = 256;
    ensure_fit(ids.row_len() <= gradient.shape()[1])?;
    let (isa, [len, choices, ..]) = (work.isa, dst.shape());
    fill(work, 0.0, dst)?;
    try_split(work, len.div_ceil(COLUMNS), 4 * COLUMNS * ids.row_len(), |pieces| {
        for columns in pieces.map(|piece| piece * COLUMNS..len.min((piece + 1) * COLUMNS)) {
            let (sum, term) = (&mut [0.0; COLUMNS][..columns.len()], &mut [0.0; COLUMNS][..columns.len()]);
            for row in 0..ids.row_len() {
                let target = dst.line([ids.choice([row, 0, 0], choices)?, 0, 0]).part(columns.clone());
                gradient.line([row, 0, 0]).part(columns.clone()).read(isa, term);
                target.read(isa, sum);
                Binary::Add.apply(isa, sum, term);
                target.write(isa, sum);
            }
        }
        Ok(())
    })
}
