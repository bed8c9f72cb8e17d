//! Arithmetic on two tensors, of which the second repeats to fill the first.

use super::gather::check_choices;
use super::lanes::update;
use crate::rows::Stage;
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
        macro_rules! repeating {
            ($operator:tt) => {
                dispatch!(isa, s => match *other {
                    [y] => update!(s, row, [], |x| x $operator s.splat(y)),
                    _ if other.len() == row.len() => update!(s, row, [other], |x, y| x $operator y),
                    _ => row.chunks_mut(other.len()).for_each(|part| self.apply(isa, part, other)),
                })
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
    work.update(a, dst).reading([b]).each_piece(|row, [other]| op.apply(isa, row, other))
}

/// Adds to each row the row of `table` that `ids` picks for it.
pub fn add_id(work: &Work, src: &View, table: &View, ids: &View, dst: &View) -> Result {
    let isa = work.isa;
    let choices = table.shape()[1];
    check_choices(ids, choices)?;
    let stage = Stage::new(work, dst);
    let table = stage.reader(table)?;
    work.update(src, dst).spare(table.room()).each(|row, [], at| {
        let id = ids.choice([at.index[0], at.index[1], 0], choices).expect("the ids were checked");
        Binary::Add.apply(isa, row, table.row([id, 0, 0], at.spare));
    })
}
