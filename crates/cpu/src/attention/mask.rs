//! Reading a tile of the mask, and finding how much work it saves.

use super::problem::{Group, Problem};
use crate::Isa;
use crate::matmul::float::convert::widen;
use crate::simd::dispatch;
use std::ops::Range;

/// What some of a mask's cells do.
pub struct Coverage {
    /// From the first cell that is not masked out to the last.
    pub visible: Range<usize>,
    /// Whether every cell is zero.
    pub is_clear: bool,
}

impl Coverage {
    const HIDDEN: Coverage = Coverage { visible: 0..0, is_clear: false };

    fn of(isa: Isa, mask: &[f32]) -> Coverage {
        let hidden = f32::NEG_INFINITY.to_bits();
        let (any_set, any_visible) = dispatch!(isa, _s => {
            mask.iter().fold((0, 0), |(set, visible), cell| (set | cell.to_bits(), visible | (cell.to_bits() ^ hidden)))
        });
        if any_visible == 0 {
            return Coverage::HIDDEN;
        }
        let is_visible = |cell: &f32| cell.to_bits() != hidden;
        let (first, last) = (mask.iter().position(is_visible), mask.iter().rposition(is_visible));
        Coverage { visible: first.unwrap_or(0)..last.map_or(0, |last| last + 1), is_clear: any_set == 0 }
    }

    /// What two queries' masks do together.
    fn union(self, other: Coverage) -> Coverage {
        let visible = match (self.visible, other.visible) {
            (only, none) | (none, only) if none.is_empty() => only,
            (a, b) => a.start.min(b.start)..a.end.max(b.end),
        };
        Coverage { visible, is_clear: self.is_clear && other.is_clear }
    }
}

/// Fills `out` with a dense row of `cells` for each query, unless there is no mask.
pub fn read_masks(
    isa: Isa,
    problem: &Problem,
    group: &Group,
    queries: Range<usize>,
    cells: Range<usize>,
    out: &mut [f32],
) -> Coverage {
    let len = cells.len();
    let (mut all, mut previous) = (Coverage { visible: 0..0, is_clear: true }, None);
    for (i, query) in queries.enumerate() {
        let Some(row) = problem.mask_row(group.query(query)) else {
            return Coverage { visible: 0..len, is_clear: true };
        };
        if previous.replace(row.data()) == Some(row.data()) {
            out.copy_within((i - 1) * len..i * len, i * len);
        } else {
            let mask = &mut out[i * len..][..len];
            widen(isa, &row.column_window(cells.clone()), mask, len);
            all = all.union(Coverage::of(isa, mask));
        }
    }
    all
}
