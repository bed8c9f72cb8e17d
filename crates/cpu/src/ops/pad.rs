//! A tensor shifted within a frame, which covers padding and rolling.

use crate::rows::Stage;
use crate::work::Work;
use crate::{Result, View};

/// What lies beyond a tensor's ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Zero,
    Wrap,
    /// A mirror image that does not repeat the end itself.
    Reflect,
}

impl Edge {
    /// The position within `0..len` that `position` shows.
    fn source(self, position: isize, len: usize) -> Option<usize> {
        match self {
            _ if (0..len as isize).contains(&position) => Some(position as usize),
            _ if len == 0 => None,
            Edge::Zero => None,
            Edge::Wrap => Some(position.rem_euclid(len as isize) as usize),
            Edge::Reflect => {
                let period = (2 * len - 2).max(1);
                let phase = position.unsigned_abs() % period;
                Some(phase.min(period - phase))
            }
        }
    }
}

/// Puts the first element of `src` at `shift` in `dst`.
pub fn pad(work: &Work, shift: [isize; 4], edge: Edge, src: &View, dst: &View) -> Result {
    let stage = Stage::new(work, dst);
    let (rows, shape) = (stage.reader(src)?, src.shape());
    let source = |dim: usize, position: usize| edge.source(position as isize - shift[dim], shape[dim]);
    work.rows(dst).cost(2).spare(rows.room()).each(|out, [], at| {
        let [Some(i1), Some(i2), Some(i3)] = [1, 2, 3].map(|dim| source(dim, at.index[dim - 1])) else {
            return out.fill(0.0);
        };
        let row = rows.row([i1, i2, i3], at.spare);
        let [start, end] = [shift[0], shift[0] + row.len() as isize].map(|i| i.clamp(0, out.len() as isize) as usize);
        if start < end {
            out[start..end].copy_from_slice(&row[(start as isize - shift[0]) as usize..][..end - start]);
        }
        for i in (0..start).chain(end..out.len()) {
            out[i] = source(0, i).map_or(0.0, |i| row[i]);
        }
    })
}
