//! The mask of sparse attention.

use crate::error::ensure_fit;
use crate::rows::Stage;
use crate::work::Work;
use crate::{Result, View};

/// Hides each cell of `mask` but those of a row's `picks` and its `extra` ones. Numbers out of range are skipped.
///
/// With `scores`, a pick counts only if its score is above minus infinity. With `blocks`, it stands for that row of cells.
pub fn keep_picks(
    work: &Work,
    mask: &View,
    picks: &View,
    [scores, blocks, extra]: [Option<&View>; 3],
    dst: &View,
) -> Result {
    let has_rows = |view: &View| view.shape()[1..] == dst.shape()[1..];
    ensure_fit(mask.row_len() == dst.row_len() && [Some(picks), scores, extra].into_iter().flatten().all(has_rows))?;
    let stage = Stage::new(work, dst);
    let pick_count = blocks.map(|blocks| blocks.shape()[1]).or(scores.map(View::row_len)).unwrap_or(dst.row_len());
    let scores = scores.map(|scores| stage.rows(scores)).transpose()?;
    work.rows(dst).reading([mask]).cost(2).each(|out, [mask], at| {
        out.fill(f32::NEG_INFINITY);
        let is_live = |&pick: &usize| {
            scores
                .as_ref()
                .is_none_or(|scores| scores.row(at.index).get(pick).is_some_and(|&score| score > f32::NEG_INFINITY))
        };
        let mut keep = |cell: usize| {
            if let Some(&value) = mask.get(cell) {
                out[cell] = value;
            }
        };
        for pick in numbers_below(picks, at.index, pick_count).filter(is_live) {
            match blocks {
                Some(blocks) => numbers_below(blocks, [pick, 0, 0], mask.len()).for_each(&mut keep),
                None => keep(pick),
            }
        }
        extra.into_iter().flat_map(|extra| numbers_below(extra, at.index, mask.len())).for_each(keep);
    })
}

fn numbers_below(view: &View, [row, plane, batch]: [usize; 3], limit: usize) -> impl Iterator<Item = usize> {
    let numbers = view.narrowed(3, batch..batch + 1);
    (0..view.row_len()).filter_map(move |column| numbers.choice([column, row, plane], limit).ok())
}
