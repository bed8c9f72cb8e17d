//! A tensor shifted within a frame, which covers padding and rolling.

use super::lanes::map;
use crate::rows::{Pass, STREAMING_GAIN, Stage};
use crate::simd::dispatch;
use crate::work::Work;
use crate::{Result, View};
use std::slice::{from_raw_parts, from_raw_parts_mut};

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
    if edge == Edge::Reflect && mirror_rows(work, shift, src, dst).is_some() {
        return Ok(());
    }
    let stage = Stage::new(work, dst);
    let (rows, shape) = (stage.reader(src)?, src.shape());
    let source = |dim: usize, position: usize| edge.source(position as isize - shift[dim], shape[dim]);
    let [start, end] = [shift[0], shift[0] + shape[0] as isize].map(|i| i.clamp(0, dst.row_len() as isize) as usize);
    work.rows(dst).cost(2).spare(rows.room()).each(|out, [], at| {
        let (Some(i1), Some(i2), Some(i3)) = (source(1, at.index[0]), source(2, at.index[1]), source(3, at.index[2]))
        else {
            return out.fill(0.0);
        };
        let row = rows.row([i1, i2, i3], at.spare);
        if start < end {
            out[start..end].copy_from_slice(&row[(start as isize - shift[0]) as usize..][..end - start]);
        }
        for margin in [0..start, end..out.len()] {
            margin.for_each(|i| out[i] = edge.beyond(i as isize - shift[0], row.len()).map_or(0.0, |i| row[i]));
        }
    })
}

/// The usual reflection: of `f32` rows alone, and by less than their length. The walker would take as long as the work.
fn mirror_rows(work: &Work, shift: [isize; 4], src: &View, dst: &View) -> Option<()> {
    let (isa, len, before) = (work.isa, src.row_len(), usize::try_from(shift[0]).ok()?);
    let after = dst.row_len().checked_sub(before.checked_add(len)?)?;
    let is_usual = before.max(after) < len && shift[1..] == [0; 3] && src.shape()[1..] == dst.shape()[1..];
    (is_usual && src.has_f32_rows() && dst.has_f32_rows() && !src.overlaps(dst)).then_some(())?;
    work.split(dst.row_count(), (len + dst.row_len()).div_ceil(STREAMING_GAIN), |rows| {
        dispatch!(isa, s => for index in dst.row_indices(rows) {
            let [from, to] = [src.row_ptr(index).cast::<f32>(), dst.row_ptr(index).cast()];
            // SAFETY: both have `f32` rows and lie apart, and the row is this thread's.
            let (row, out) = unsafe { (from_raw_parts(from, len), from_raw_parts_mut(to, dst.row_len())) };
            let (first, rest) = out.split_at_mut(before);
            let (middle, last) = rest.split_at_mut(len);
            first.iter_mut().zip(row[1..=before].iter().rev()).for_each(|(out, &value)| *out = value);
            // `memcpy` is faster only on long rows.
            if len > 1024 { middle.copy_from_slice(row) } else { map!(s, Pass::new(Some(row), middle), [], |x| x) }
            last.iter_mut().zip(row[..len - 1].iter().rev()).for_each(|(out, &value)| *out = value);
        })
    });
    Some(())
}
