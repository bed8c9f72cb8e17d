//! Recurrent state, which llama.cpp copies out of its cache, joins to the input and copies back, for every token.

use super::step::Method;
use super::{HORIZON, Planner, Run, Step};
use crate::ops::Op;
use crate::recurrent::{self, ShortConv};
use crate::{Graph, Result, View};

/// The operand that is pointed at the cache, in place of a `GetRows` of neighbouring states.
#[derive(Clone, Copy)]
pub struct Loan {
    reader: usize,
    slot: u8,
}

pub fn read_in_place(Planner { graph, .. }: Planner, index: usize) -> Option<Step> {
    let node = graph.node(index);
    let reader = graph.readers(index).filter(|readers| readers.count == 1 && readers.last <= index + HORIZON)?.last;
    let (op, table, ids) = (graph.node(reader).op, node.source(0), node.source(1));
    let slot = if let Op::Concat { .. } = op { 0 } else { recurrent::state_slot(op)? };
    let fits = table.is_packed_f32()
        && graph.node(reader).source(slot).has_elements_of(node.dst)
        && node.dst.ty() == table.ty()
        && !ids.is_empty()
        && ids.row_count() == 1
        && !graph.may_write(index + 1..reader + 1, table);
    fits.then_some(Step::new(index, index, Method::StateInPlace(Loan { reader, slot: slot as u8 })))
}

impl Loan {
    /// For the `GetRows` at `index`. False if that has to run, for these indices.
    pub fn begin(self, run: &mut Run, index: usize) -> bool {
        let Some(states) = self.states(run.graph, index) else {
            self.end(run.graph, index);
            return false;
        };
        run.graph.replace_source(self.reader, self.slot.into(), states);
        run.work.name_kernel("in place");
        true
    }

    /// Points the reader at the result of the `GetRows` again.
    pub fn end(self, graph: &mut Graph, index: usize) {
        let gathered =
            graph.node(index).dst.reshaped(self.shape(graph)).expect("the operand has the result's elements");
        graph.replace_source(self.reader, self.slot.into(), gathered);
    }

    fn states(self, graph: &Graph, index: usize) -> Option<View> {
        let (table, ids) = (graph.node(index).source(0), graph.node(index).source(1));
        let row = |i| ids.choice([i, 0, 0], table.shape()[1]).ok();
        let first = row(0).filter(|first| (1..ids.row_len()).all(|i| row(i) == Some(first + i)))?;
        let states = table.part(first * table.row_len(), self.shape(graph)).ok()?;
        // A short convolution may store the new history exactly over the old, but over no part of it.
        let joins = matches!(graph.node(self.reader).op, Op::Concat { .. }) && self.reader + 1 < graph.len();
        let is_astride = |view: &View| view.data() != states.data() && view.overlaps(&states);
        (!joins || !is_astride(graph.node(self.reader + 1).dst)).then_some(states)
    }

    fn shape(self, graph: &Graph) -> [usize; 4] {
        graph.node(self.reader).source(self.slot.into()).shape()
    }
}

/// Whether a node after `index` may read `view` through a loan, which its own operands do not show.
fn may_be_lent(graph: &Graph, index: usize, view: &View) -> bool {
    graph.plan.steps.iter().rev().take_while(|step| step.first + HORIZON > index).any(|step| {
        matches!(step.method, Method::StateInPlace(loan) if loan.reader > index)
            && graph.node(step.first).source(0).overlaps(view)
    })
}

/// A scan, and the copy of its final states to the cache.
pub fn scan_in_place(Planner { graph, .. }: Planner, index: usize) -> Option<Step> {
    let node = graph.node(index);
    let (slot, states) = (recurrent::state_slot(node.op)?, recurrent::final_states(node)?);
    let copy = graph.unplanned(index + 1).filter(|copy| matches!(copy.op, Op::Copy))?;
    let last = graph.readers(index).filter(|readers| readers.last <= index + HORIZON)?.last;
    let others = node.sources.iter().enumerate().filter(|&(i, _)| i != slot).flat_map(|(_, source)| source);
    let fits = copy.source(0).has_elements_of(&states)
        && copy.dst.is_packed_f32()
        && others.chain([node.dst]).all(|view| !view.overlaps(copy.dst) && !view.is_empty())
        && !graph.may_read(index + 2..last + 1, &states);
    fits.then_some(Step::new(index, index + 1, Method::ScanInPlace))
}

pub fn run_scan(run: &Run, index: usize) -> Result {
    recurrent::run(run.work, run.graph.node(index), Some(run.graph.node(index + 1).dst))
}

/// The input joined to its history, the copy of the new history to the cache, and the convolution, which may come later.
pub fn short_convolution(Planner { graph, .. }: Planner, index: usize) -> Option<Step> {
    let join = graph.node(index);
    let Op::Concat { dim: 0 } = join.op else { return None };
    let last = graph.readers(index).filter(|readers| readers.count == 2 && readers.last <= index + HORIZON)?.last;
    let (copy, convolve) = (graph.unplanned(index + 1)?, graph.unplanned(last)?);
    let (Op::Copy, Op::CausalConv) = (copy.op, convolve.op) else { return None };
    let (history, tokens) = (join.source(0), join.source(1).row_len());
    if ![history, join.dst, copy.dst, convolve.source(1), convolve.dst].into_iter().all(View::is_packed_f32)
        || join.source(1).ty() != history.ty()
    {
        return None;
    }
    let conv = as_short_conv(graph, index, last).ok()?;
    let is_apart = |view: &View, others: &[&View]| others.iter().all(|other| !view.overlaps(other));
    let fits = convolve.source(0) == join.dst
        && *copy.source(0) == join.dst.narrowed(0, tokens..join.dst.row_len())
        && conv.kernels.row_len() == history.row_len() + 1
        && conv.input.has_f32_rows()
        && conv.input.shape() == conv.dst.shape()
        && (conv.new_history.data() == history.data() || !conv.new_history.overlaps(history))
        && is_apart(&conv.new_history, &[&conv.input, &conv.kernels, &conv.spare, &conv.dst])
        && is_apart(&conv.spare, &[history, &conv.input, &conv.kernels, &conv.dst])
        && is_apart(&conv.dst, &[&conv.kernels])
        // The convolution runs ahead of the nodes between.
        && !graph.may_read(index + 2..last, &conv.dst)
        && !may_be_lent(graph, index, &conv.dst)
        && [&conv.dst, &conv.kernels].iter().all(|view| !graph.may_write(index + 2..last, view));
    fits.then_some(Step::new(index, index + 1, Method::ShortConvolution { convolve: last }))
}

pub fn run_convolution(run: &Run, join: usize, convolve: usize) -> Result {
    recurrent::short_conv(run.work, &as_short_conv(run.graph, join, convolve)?)
}

fn as_short_conv(graph: &Graph, join: usize, convolve: usize) -> Result<ShortConv> {
    let (join, copy, convolve) = (graph.node(join), graph.node(join + 1), graph.node(convolve));
    Ok(ShortConv {
        history: *join.source(0),
        input: join.source(1).transposed(),
        kernels: *convolve.source(1),
        new_history: copy.dst.reshaped(join.source(0).shape())?,
        spare: *join.dst,
        dst: *convolve.dst,
    })
}
