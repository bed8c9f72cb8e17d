//! Arithmetic on two tensors, of which the second repeats to fill the first.

use super::lanes::map;
use crate::layout::join_rows;
use crate::rows::{Pass, ShortRows};
use crate::simd::{Simd, dispatch};
use crate::work::Work;
use crate::{Isa, Result, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
}

impl Binary {
    /// Combines `row` with `other`, which repeats if it is shorter.
    pub(crate) fn apply(self, isa: Isa, row: &mut [f32], other: &[f32]) {
        self.apply_pass(isa, Pass::in_place(row), other)
    }

    #[inline(always)]
    pub(crate) fn apply_pass(self, isa: Isa, pass: Pass, other: &[f32]) {
        let (seed, row) = pass.into_parts();
        self.combine(isa, seed, row, other)
    }

    /// A pass would come through memory, and copying it from there stalls the CPU for as long as a short row takes.
    fn combine(self, isa: Isa, seed: Option<&[f32]>, row: &mut [f32], other: &[f32]) {
        let (len, mut pass) = (row.len(), Pass::new(seed, row));
        assert!(len == 0 || !other.is_empty());
        let period = if other.len() == 1 { len } else { other.len() };
        dispatch!(isa, s => {
            let mut start = 0;
            while start < len {
                self.combine_in(s, pass.part(start..len.min(start + period)), other);
                start += period;
            }
        })
    }

    /// `other` is one value, or as long as the row.
    #[inline(always)]
    fn combine_in<S: Simd>(self, s: S, pass: Pass, other: &[f32]) {
        macro_rules! repeating {
            ($operator:tt) => {
                match *other {
                    [y] => map!(s, pass, [], |x| x $operator s.splat(y)),
                    _ => map!(s, pass, [other], |x, y| x $operator y),
                }
            };
        }
        match self {
            Binary::Add => repeating!(+),
            Binary::Sub => repeating!(-),
            Binary::Mul => repeating!(*),
            Binary::Div => repeating!(/),
        }
    }
}

pub fn binary(work: &Work, op: Binary, a: &View, b: &View, dst: &View) -> Result {
    let isa = work.isa;
    // The allocator may put the result over either operand, and updating that one copies nothing.
    let (a, b) = if b == dst && matches!(op, Binary::Add | Binary::Mul) { (b, a) } else { (a, b) };
    let mut views = [*dst, *a, *b];
    join_rows(&mut views);
    let [dst, a, b] = &views;
    if let Some(rows) = ShortRows::new(dst, a, b).filter(|_| [1, dst.row_len()].contains(&b.row_len())) {
        rows.split(
            work,
            1,
            |rows| dispatch!(isa, s => rows.each(#[inline(always)] |pass, other| op.combine_in(s, pass, other))),
        );
        return Ok(());
    }
    work.update(a, dst).reading([b]).in_pieces().each_pass(|pass, [other], _| op.apply_pass(isa, pass, other))
}
