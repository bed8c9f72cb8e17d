//! Several row-wise ops in one pass, so that their values stay in the first-level cache.
//!
//! ```text
//! for each slice of the elements, in flat order:
//!     buffer = the source's slice
//!     for each link:  buffer = link(buffer, its other operand's slice), and store it if someone else reads it
//! ```
//!
//! The links may give the elements different shapes, so a slice is whole rows of every link that needs them.
//! `plan` builds chains, and answers for their views: each that is written lies apart from every other, or has the
//! same element at each address. A product can also run one on its input or on its results.

use crate::ops::{Op, add_picked};
use crate::rows::{Line, PIECE, Pass};
use crate::work::Work;
use crate::{Graph, Isa, Node, Result, View};
use std::ops::Range;

/// Enough for the sum of eight experts, the residual, a norm and its scale.
pub const MAX_LINKS: usize = 10;

/// A node in a chain. `plan::links` says which can be one, and `plan::indices` what their indices are known to be.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub node: Node<'a>,
    /// Whether the chain's value is the node's second operand.
    pub is_second: bool,
    pub is_stored: bool,
}

impl Link<'_> {
    /// The rows that it must have whole, or 1.
    #[inline]
    pub fn unit(&self) -> usize {
        match self.node.op {
            Op::Norm { .. } | Op::Rope(_) | Op::SetRows => self.node.dst.row_len(),
            _ => self.node.dst.ty().block_len(),
        }
    }
}

/// All that a plan keeps of a chain's links. Each mask has a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Links {
    pub len: u8,
    pub second: u16,
    pub stored: u16,
}

const _: () = assert!(MAX_LINKS <= u16::BITS as usize);

/// The nodes of a graph from `first` on.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub graph: &'a Graph,
    pub first: usize,
    pub links: Links,
}

impl<'a> Chain<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        self.links.len.into()
    }

    #[inline]
    pub fn link(&self, i: usize) -> Link<'a> {
        let Links { second, stored, .. } = self.links;
        Link { node: self.graph.node(self.first + i), is_second: second >> i & 1 == 1, is_stored: stored >> i & 1 == 1 }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Link<'a>> {
        (0..self.len()).map(|i| self.link(i))
    }

    /// What the first link starts from, unless a product gives it its values.
    #[inline]
    pub fn source(&self) -> &'a View {
        self.graph.node(self.first).source(0)
    }

    /// A slice is a multiple of this.
    pub fn unit(&self) -> usize {
        self.iter().map(|link| link.unit()).max().unwrap_or(1)
    }

    /// The scratch that a call needs beside its buffer.
    pub fn spare_len(&self) -> usize {
        self.iter().map(|link| if let Op::Rope(rope) = link.node.op { rope.span() } else { 0 }).max().unwrap_or(0)
    }

    pub fn run(&self, work: &Work) -> Result {
        let (isa, count, unit) = (work.isa, self.source().element_count(), self.unit());
        let len = (PIECE / unit).max(1) * unit;
        let cost = len.min(count) * (1 + self.len());
        work.split_with(count.div_ceil(len), cost, len + self.spare_len(), |slices, scratch: &mut [f32]| {
            let (buffer, spare) = scratch.split_at_mut(len);
            for start in slices.map(|slice| slice * len) {
                self.produce(isa, start, &mut buffer[..len.min(count - start)], spare);
            }
        })
    }

    /// Fills `buffer` with the last link's values from element `start` on. No other call has these elements.
    pub fn produce(&self, isa: Isa, start: usize, buffer: &mut [f32], spare: &mut [f32]) {
        let (source, first) = (self.source(), self.link(0));
        match source.part(start, [buffer.len(), 1, 1, 1]) {
            Ok(part) => {
                // SAFETY: the source has `f32` rows. The first link has read these before any link is stored.
                let values = unsafe { part.line([0; 3]).floats() };
                apply(isa, first, start, Pass::new(Some(values), buffer), spare);
            }
            Err(_) => {
                for_each_line(source, start, buffer.len(), |line, run| line.read(isa, &mut buffer[run]));
                apply(isa, first, start, Pass::in_place(buffer), spare);
            }
        }
        store(isa, first, start, buffer);
        self.update_from(1, isa, start, buffer, spare);
    }

    /// The same for element-wise links, and a buffer that holds the source's values already.
    pub fn update(&self, isa: Isa, start: usize, buffer: &mut [f32]) {
        self.update_from(0, isa, start, buffer, &mut []);
    }

    fn update_from(&self, first: usize, isa: Isa, start: usize, buffer: &mut [f32], spare: &mut [f32]) {
        for link in (first..self.len()).map(|i| self.link(i)) {
            apply(isa, link, start, Pass::in_place(buffer), spare);
            store(isa, link, start, buffer);
        }
    }
}

fn apply(isa: Isa, Link { node, is_second, .. }: Link, start: usize, mut pass: Pass, spare: &mut [f32]) {
    let (len, dst, other) = (pass.values().len(), node.dst, || node.source(usize::from(!is_second)));
    match *node.op {
        Op::Unary(op) => op.apply_pass(isa, pass),
        Op::Binary(op) => match other() {
            other if other.row_count() == 1 && start.is_multiple_of(other.row_len()) => {
                // SAFETY: it is a row of `f32`, which the buffer lies apart from.
                op.apply_pass(isa, pass, unsafe { other.line([0; 3]).part(0..other.row_len().min(len)).floats() })
            }
            other => with_other(dst, other, start, len, |run, other| op.apply_pass(isa, pass.part(run), other)),
        },
        Op::AddId | Op::AddIdOrNothing => for_each_run(dst, start, len, |[slot, token, _], columns, run| {
            let (table, ids) = (node.source(1), node.source(2));
            let id = ids.choice([slot, token, 0], table.shape()[1]).expect("the ids were checked");
            // SAFETY: it is a row of `f32`, which the buffer lies apart from.
            add_picked(isa, pass.part(run), unsafe { table.line([id, 0, 0]).part(columns).floats() });
        }),
        Op::Glu { gate, .. } if !is_second => {
            with_other(dst, other(), start, len, |run, other| gate.apply_pass(isa, pass.part(run), other));
        }
        Op::Glu { gate, .. } => with_other(dst, other(), start, len, |run, first| {
            let mut room = [0.0; 128];
            for (run, first) in pass.part(run).into_row().chunks_mut(room.len()).zip(first.chunks(room.len())) {
                let second = &mut room[..run.len()];
                second.copy_from_slice(run);
                gate.apply_pass(isa, Pass::new(Some(first), run), second);
            }
        }),
        Op::Norm { norm, eps } => norm.apply_to_rows(isa, pass, dst.row_len(), eps),
        Op::Rope(ref rope) => {
            let (positions, divisors) = (node.source(1), node.optional_source(2));
            // SAFETY: they are a row of `f32` that the chain does not write.
            let divisors = divisors.map(|divisors| unsafe { divisors.line([0; 3]).floats() });
            let (table, [head_len, heads, tokens, _], mut done) = (&mut spare[..rope.span()], dst.shape(), 0);
            while done < len {
                let (token, first) = ((start + done) / (head_len * heads), (start + done) % (head_len * heads));
                let own = done..len.min(done + head_len * heads - first);
                rope.fill_table(isa, rope.positions_of(positions, token % tokens, tokens), divisors, table);
                done = own.end;
                rope.apply_to_heads(isa, pass.part(own), head_len, table);
            }
        }
        // The others only move the values.
        _ => _ = pass.into_row(),
    }
}

#[inline]
fn store(isa: Isa, Link { node, is_stored, .. }: Link, start: usize, buffer: &[f32]) {
    let dst = node.dst;
    if let Op::SetRows = node.op {
        let ids = node.source(1);
        for (i, row) in buffer.chunks_exact(dst.row_len()).enumerate() {
            let place = ids.choice([start / row.len() + i, 0, 0], dst.shape()[1]).expect("the ids were checked");
            dst.write_row(isa, [place, 0, 0], row);
        }
    } else if is_stored {
        for_each_line(dst, start, buffer.len(), |line, run| line.write(isa, &buffer[run]));
    }
}

/// Gives `body` each run of a slice, with what `other` has there.
fn with_other(dst: &View, other: &View, start: usize, len: usize, mut body: impl FnMut(Range<usize>, &[f32])) {
    // SAFETY: it has `f32` rows, the buffer lies apart from it, and no other call writes these elements.
    let mut body = |line: Line, run| body(run, unsafe { line.floats() });
    if other.shape() == dst.shape() {
        return for_each_line(other, start, len, body);
    }
    for_each_run(dst, start, len, |index, columns, run| {
        body(other.line(other.repeated_index(index)).part(if other.row_len() == 1 { 0..1 } else { columns }), run);
    });
}

/// Gives `body` the view's elements for each run of a slice. A contiguous view has only one run.
#[inline]
fn for_each_line(view: &View, start: usize, len: usize, mut body: impl FnMut(Line, Range<usize>)) {
    match view.part(start, [len, 1, 1, 1]) {
        Ok(part) => body(part.line([0; 3]), 0..len),
        Err(_) => for_each_run(view, start, len, |index, columns, run| body(view.line(index).part(columns), run)),
    }
}

/// Cuts a slice where the view's rows end. `body` gets each run's row, its columns there, and its place in the slice.
#[inline]
fn for_each_run(view: &View, start: usize, len: usize, mut body: impl FnMut([usize; 3], Range<usize>, Range<usize>)) {
    let (row_len, mut column, mut done) = (view.row_len(), start % view.row_len(), 0);
    let mut rows = view.row_indices(start / row_len..view.row_count());
    while done < len {
        let count = (len - done).min(row_len - column);
        body(rows.next().expect("the slice lies in the view"), column..column + count, done..done + count);
        (column, done) = (0, done + count);
    }
}
