//! The row walker, which nearly every op is a closure over.
//!
//! It lends the closure rows of `f32`: the tensor's own memory where that is sound, and otherwise a converted copy.

use super::{PIECE, Pass, STREAMING_GAIN};
use crate::layout::join_rows;
use crate::work::Work;
use crate::{Result, View};
use std::ops::Range;
use std::{array, mem, slice};

const MAX_INPUTS: usize = 3;

/// A loop over the rows of a destination, with `N` inputs.
#[must_use]
pub struct Walk<'a, const N: usize> {
    plan: Plan<'a>,
    inputs: [View; N],
}

struct Plan<'a> {
    work: &'a Work<'a>,
    dst: View,
    seed: Option<View>,
    cost: usize,
    spare: usize,
    elementwise: bool,
}

/// Where the walk is.
pub struct Row<'a> {
    pub index: [usize; 3],
    /// Scratch of the length that [`Walk::spare`] asked for.
    pub spare: &'a mut [f32],
    /// Whether `spare` still holds what was left in it for the row before.
    pub follows: bool,
}

/// It takes a [`Pass`] in parts, which travel in registers. Copying a [`Row`] would wait for the last row's stores.
type Body<'a> = &'a (dyn Fn(Option<&[f32]>, &mut [f32], &[&[f32]; MAX_INPUTS], &mut Row) + Sync);

impl Work<'_> {
    /// A walk whose closure must set every element of its row.
    pub fn rows(&self, dst: &View) -> Walk<'_, 0> {
        Walk { plan: Plan { work: self, dst: *dst, seed: None, cost: 1, spare: 0, elementwise: false }, inputs: [] }
    }

    /// A walk whose closure changes rows that start as those of `src`. In place, nothing is copied.
    pub fn update(&self, src: &View, dst: &View) -> Walk<'_, 0> {
        let mut walk = self.rows(dst);
        walk.plan.seed = Some(*src);
        walk
    }
}

impl<'a, const N: usize> Walk<'a, N> {
    /// Also gives the closure a row of each input, repeating an input that has too few.
    pub fn reading<const M: usize>(self, inputs: [&View; M]) -> Walk<'a, M> {
        const { assert!(N == 0 && M <= MAX_INPUTS) };
        Walk { plan: self.plan, inputs: inputs.map(|input| *input) }
    }

    /// How many times slower than a copy the closure is, which decides whether threads are worth waking.
    pub fn cost(mut self, cost: usize) -> Self {
        self.plan.cost = cost.max(1);
        self
    }

    pub fn spare(mut self, len: usize) -> Self {
        self.plan.spare = len;
        self
    }

    pub fn each(self, body: impl Fn(&mut [f32], [&[f32]; N], &mut Row) + Sync) -> Result {
        self.each_pass(|pass, inputs, row| body(pass.into_row(), inputs, row))
    }

    /// As [`Walk::each`], for a closure that can read the rows of [`Work::update`]'s source where they lie.
    pub fn each_pass(self, body: impl Fn(Pass, [&[f32]; N], &mut Row) + Sync) -> Result {
        self.plan
            .run(&self.inputs, &|seed, out, inputs, row| body(Pass::new(seed, out), array::from_fn(|i| inputs[i]), row))
    }

    /// For work on single elements: short rows are joined and long ones cut. An input's row may be shorter than the
    /// output's, which means that it repeats.
    pub fn in_pieces(mut self) -> Self {
        self.plan.elementwise = true;
        self
    }

    pub fn each_piece(self, body: impl Fn(&mut [f32], [&[f32]; N]) + Sync) -> Result {
        self.in_pieces().each(|out, inputs, _| body(out, inputs))
    }
}

impl Plan<'_> {
    fn run(&self, inputs: &[View], body: Body) -> Result {
        if self.dst.is_empty() {
            return Ok(());
        }
        let mut views = [self.dst; 2 + MAX_INPUTS];
        let views = &mut views[..2 + inputs.len()];
        views[1] = self.seed.unwrap_or(self.dst);
        views[2..].copy_from_slice(inputs);
        if self.elementwise {
            join_rows(views);
        }
        let (dst, seed, inputs) = (&views[0], self.seed.and(Some(&views[1])), &views[2..]);
        let written = dst.span();
        let can_lend = |view: &View| {
            let read = view.span();
            view.has_f32_rows() && (read.end <= written.start || written.end <= read.start)
        };
        let lends_seed = seed.is_some_and(can_lend);
        let len = dst.row_len();
        let lends_all =
            dst.has_f32_rows() && inputs.iter().all(can_lend) && (lends_seed || seed.is_none_or(|seed| seed == dst));
        let is_streamed = lends_all && self.cost == 1;
        let piece_len = if is_streamed { STREAMING_GAIN * PIECE } else { PIECE };
        let is_cut =
            self.elementwise && len > piece_len && inputs.iter().all(|input| [1, len].contains(&input.row_len()));
        let (pieces, piece_len) = if is_cut { (len.div_ceil(piece_len), piece_len) } else { (1, len) };

        // The scratch that each operand's row needs, which is none if it can be lent where it lies.
        let room = |view: &View, is_lent: bool| match (is_lent, is_cut) {
            (true, _) => 0,
            (false, true) => PIECE,
            (false, false) => view.row_len().max(1).next_multiple_of(16),
        };
        let out_room =
            room(dst, dst.has_f32_rows() && seed.is_none_or(|seed| seed.ty() == dst.ty() || !seed.overlaps(dst)));
        let mut input_room = [0; MAX_INPUTS];
        let mut touched = piece_len * (1 + usize::from(seed.is_some_and(|seed| seed != dst)));
        for (input, input_room) in inputs.iter().zip(&mut input_room) {
            *input_room = room(input, lends_all || can_lend(input));
            touched += if is_cut { piece_len } else { input.row_len() };
        }
        let (isa, spare) = (self.work.isa, self.spare);
        let scratch_len = out_room + input_room.iter().sum::<usize>() + spare;

        let count = dst.row_count() * pieces;
        let cost = if is_streamed { touched.div_ceil(STREAMING_GAIN) } else { touched.saturating_mul(self.cost) };
        let walk = |items: Range<usize>, scratch: &mut [f32]| {
            if lends_all && !is_cut {
                // SAFETY: all have `f32` rows, and what is read lies apart from the destination.
                return unsafe { walk_lent_rows(dst, seed.filter(|_| lends_seed), inputs, items, scratch, body) };
            }
            let (first_row, mut piece) =
                if is_cut { (items.start / pieces, items.start % pieces) } else { (items.start, 0) };
            let mut indices = dst.row_indices(first_row..dst.row_count());
            let mut index = [0; 3];
            for item in items.clone() {
                let follows = item > items.start;
                if piece == 0 || !follows {
                    index = indices.next().expect("there is a row for each item");
                }
                let columns = piece * piece_len..len.min((piece + 1) * piece_len);
                piece = if piece + 1 < pieces { piece + 1 } else { 0 };

                // Inputs come first, since one may be the memory that the seed is about to overwrite.
                let mut free = &mut *scratch;
                let mut rows: [&[f32]; MAX_INPUTS] = [&[]; MAX_INPUTS];
                for ((input, &room), row) in inputs.iter().zip(&input_room).zip(&mut rows) {
                    let columns = if is_cut && input.row_len() > 1 { columns.clone() } else { 0..input.row_len() };
                    let line = input.line(input.repeated_index(index)).part(columns.clone());
                    *row = if room == 0 {
                        // SAFETY: the input has `f32` rows and lies apart from all that the walk writes.
                        unsafe { line.floats() }
                    } else {
                        let copy;
                        (copy, free) = mem::take(&mut free).split_at_mut(room);
                        line.read(isa, &mut copy[..columns.len()]);
                        &copy[..columns.len()]
                    };
                }
                let (copy, spare) = free.split_at_mut(out_room);
                let row = &mut Row { index, spare, follows };
                let line = dst.line(index).part(columns.clone());
                let seed = seed.map(|seed| seed.line(index).part(columns.clone()));
                // SAFETY: the seed has `f32` rows and lies apart from all that the walk writes.
                let lent = seed.filter(|_| lends_seed).map(|seed| unsafe { seed.floats() });
                let seed = seed.filter(|_| !lends_seed);
                if out_room == 0 {
                    seed.inspect(|seed| seed.copy_to(isa, line));
                    // SAFETY: the destination has `f32` rows, only this item has this part, and no input overlaps it.
                    body(lent, unsafe { line.floats_mut() }, &rows, row);
                } else {
                    let copy = &mut copy[..columns.len()];
                    seed.inspect(|seed| seed.read(isa, copy));
                    body(lent, copy, &rows, row);
                    line.write(isa, copy);
                }
            }
        };
        if scratch_len == 0 {
            self.work.split(count, cost, |items| walk(items, &mut []));
            return Ok(());
        }
        self.work.split_with(count, cost, scratch_len, walk)
    }
}

/// The usual walk, in which nothing is converted or cut. Short rows would feel the cost of asking.
///
/// # Safety
/// Every view has `f32` rows, none of the others overlaps `dst`, and no other thread has these rows of it.
unsafe fn walk_lent_rows(
    dst: &View,
    seed: Option<&View>,
    inputs: &[View],
    rows: Range<usize>,
    spare: &mut [f32],
    body: Body,
) {
    // SAFETY: the caller's promise. Only an empty view's data may be null.
    let lend = |view: &View, index| unsafe {
        if view.row_len() == 0 { &[] } else { slice::from_raw_parts(view.row_ptr(index).cast(), view.row_len()) }
    };
    let mut lent: [&[f32]; MAX_INPUTS] = [&[]; MAX_INPUTS];
    for (number, index) in dst.row_indices(rows).enumerate() {
        lent.iter_mut().zip(inputs).for_each(|(row, input)| *row = lend(input, input.repeated_index(index)));
        // SAFETY: the caller's promise.
        let out = unsafe { slice::from_raw_parts_mut(dst.row_ptr(index).cast(), dst.row_len()) };
        let seed = seed.map(|seed| &lend(seed, index)[..out.len()]);
        body(seed, out, &lent, &mut Row { index, spare, follows: number > 0 });
    }
}
