//! Reading a tile of the mask, and finding how much work it saves.

use super::problem::{Group, Problem, Query};
use crate::Isa;
use crate::matmul::float::convert::widen;
use crate::simd::dispatch;
use half::f16;
use rggml_quant::Type;
use std::ops::Range;

/// What some of a mask's cells do.
pub struct Coverage {
    /// From the first cell that is not masked out to the last.
    pub visible: Range<usize>,
    /// Whether every cell is zero.
    pub is_clear: bool,
}

impl Coverage {
    pub const OF_NO_QUERY: Coverage = Coverage { visible: 0..0, is_clear: true };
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
    pub fn union(self, other: Coverage) -> Coverage {
        let visible = match (self.visible, other.visible) {
            (only, none) | (none, only) if none.is_empty() => only,
            (a, b) => a.start.min(b.start)..a.end.max(b.end),
        };
        Coverage { visible, is_clear: self.is_clear && other.is_clear }
    }
}

/// The two ends of some queries' masks, which in a causal mask are nearly all of it.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    /// Every cell before this is zero.
    clear_until: usize,
    /// No cell from this one on is visible.
    pub hidden_from: usize,
}

impl Outline {
    pub fn of(isa: Isa, problem: &Problem, queries: impl Iterator<Item = Query>) -> Outline {
        let (mut outline, mut previous) = (Outline { clear_until: problem.cells, hidden_from: 0 }, None);
        for query in queries {
            let Some(row) = problem.mask_row(query) else {
                return Outline { hidden_from: problem.cells, ..outline };
            };
            if previous.replace(row.data()) == Some(row.data()) {
                continue;
            }
            // The bytes of two hidden cells, or of one.
            let (hidden, size) = match row.ty() {
                Type::F16 if row.has_dense_rows() => (bytemuck::cast([f16::NEG_INFINITY; 2]), size_of::<f16>()),
                Type::F32 if row.has_dense_rows() => (f32::NEG_INFINITY.to_ne_bytes(), size_of::<f32>()),
                _ => return Outline { clear_until: 0, hidden_from: problem.cells },
            };
            // SAFETY: the row is dense, and nothing writes the mask.
            let bytes = unsafe { std::slice::from_raw_parts(row.data(), problem.cells * size) };
            let (head, tail) = (&bytes[..outline.clear_until * size], &bytes[outline.hidden_from * size..]);
            let (clear_runs, hidden_runs) = dispatch!(isa, _s => (
                count_runs_of([0; 4], head.as_chunks().0.iter()),
                count_runs_of(hidden, tail.as_rchunks().1.iter().rev()),
            ));
            outline.clear_until = clear_runs * RUN_BYTES / size;
            outline.hidden_from = problem.cells - hidden_runs * RUN_BYTES / size;
        }
        outline
    }

    /// What the masks do to these cells, if that is known without reading them.
    pub fn coverage(&self, cells: &Range<usize>) -> Option<Coverage> {
        if cells.end <= self.clear_until {
            return Some(Coverage { visible: 0..cells.len(), is_clear: true });
        }
        (cells.start >= self.hidden_from).then_some(Coverage::HIDDEN)
    }
}

const RUN_BYTES: usize = 32;

/// How many of the runs, from the first, only repeat `word`.
#[inline(always)]
fn count_runs_of<'a>(word: [u8; 4], runs: impl Iterator<Item = &'a [u8; RUN_BYTES]>) -> usize {
    let expected: [u8; RUN_BYTES] = bytemuck::cast([word; RUN_BYTES / 4]);
    runs.take_while(|&run| *run == expected).count()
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
    let (mut all, mut previous) = (Coverage::OF_NO_QUERY, None);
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
