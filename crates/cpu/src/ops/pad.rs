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
    #[inline(always)]
    fn source(self, position: isize, len: usize) -> Option<usize> {
        if (position as usize) < len { Some(position as usize) } else { self.beyond(position, len) }
    }

    #[inline]
    fn beyond(self, position: isize, len: usize) -> Option<usize> {
        match self {
            _ if len == 0 => None,
            Edge::Zero => None,
            // Dividing is slow, and padding seldom reaches further than this.
            Edge::Reflect if position.unsigned_abs() < len => Some(position.unsigned_abs()),
            Edge::Reflect if (0..2 * len as isize - 1).contains(&position) => Some(2 * len - 2 - position as usize),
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
    let [start, end] = [shift[0], shift[0] + shape[0] as isize].map(|i| i.clamp(0, dst.row_len() as isize) as usize);
    let is_one_mirror = edge == Edge::Reflect && end - start == shape[0] && start.max(dst.row_len() - end) < shape[0];
    work.rows(dst).cost(2).spare(rows.room()).each(|out, [], at| {
        let (Some(i1), Some(i2), Some(i3)) = (source(1, at.index[0]), source(2, at.index[1]), source(3, at.index[2]))
        else {
            return out.fill(0.0);
        };
        let row = rows.row([i1, i2, i3], at.spare);
        if start < end {
            out[start..end].copy_from_slice(&row[(start as isize - shift[0]) as usize..][..end - start]);
        }
        if is_one_mirror {
            let (before, after) = out.split_at_mut(end);
            before[..start].iter_mut().rev().zip(&row[1..]).for_each(|(out, &value)| *out = value);
            return after.iter_mut().zip(row.iter().rev().skip(1)).for_each(|(out, &value)| *out = value);
        }
        for margin in [0..start, end..out.len()] {
            margin.for_each(|i| out[i] = edge.beyond(i as isize - shift[0], row.len()).map_or(0.0, |i| row[i]));
        }
    })
}
