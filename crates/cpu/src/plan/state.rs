//! Recurrent state, which llama.cpp copies out of its cache, joins to the input and copies back, for every token.

use super::{HORIZON, Plan};
use crate::ops::Op;
use crate::recurrent::{self, ShortConv};
use crate::{Result, View};
use std::ops::Range;

fn is_packed_f32(view: &View) -> bool {
    view.has_f32_rows() && view.is_contiguous() && !view.is_empty()
}

/// Skips a `GetRows` of neighbouring states, and points its one reader at the cache.
pub fn read_in_place(plan: &mut Plan, index: usize) -> Option<Result> {
    let node = plan.graph.node(index);
    let Op::GetRows = node.op else { return None };
    let readers = plan.graph.readers(index).filter(|readers| readers.count == 1 && readers.last <= index + HORIZON)?;
    let (reader, table, ids) = (plan.graph.node(readers.last), node.source(0), node.source(1));
    let slot = if let Op::Concat { .. } = reader.op { 0 } else { recurrent::state_slot(reader.op)? };
    if !is_packed_f32(table) || !reader.source(slot).has_elements_of(node.dst) || node.dst.ty() != table.ty() {
        return None;
    }
    let (count, choices) = (ids.element_count(), table.shape()[1]);
    let first = (count > 0 && count == ids.row_len()).then(|| ids.choice([0; 3], choices).ok())??;
    if !(1..count).all(|i| ids.choice([i, 0, 0], choices) == Ok(first + i)) {
        return None;
    }
    let states = table.part(first * table.row_len(), reader.source(slot).shape()).ok()?;
    if plan.graph.may_write(index + 1..readers.last + 1, &states) {
        return None;
    }
    plan.graph.replace_source(readers.last, slot, states);
    plan.work.name_kernel("in place");
    Some(Ok(()))
}

/// A scan, and the copy of its final states to the cache.
pub fn scan_in_place(plan: &mut Plan, index: usize) -> Option<Result> {
    let node = plan.graph.node(index);
    let (slot, states) = (recurrent::state_slot(node.op)?, recurrent::final_states(node)?);
    let copy = plan.graph.pending(index + 1).filter(|copy| matches!(copy.op, Op::Copy))?;
    let last = plan.graph.readers(index).filter(|readers| readers.last <= index + HORIZON)?.last;
    let others = node.sources.iter().enumerate().filter(|&(i, _)| i != slot).flat_map(|(_, source)| source);
    let fits = copy.source(0).has_elements_of(&states)
        && is_packed_f32(copy.dst)
        && others.chain([node.dst]).all(|view| !view.overlaps(copy.dst) && !view.is_empty())
        && !plan.graph.may_read(index + 2..last + 1, &states);
    fits.then(|| {
        plan.nodes.push(index + 1);
        recurrent::run(plan.work, node, Some(copy.dst))
    })
}

/// The input joined to its history, the copy of the new history to the cache, and the convolution, which may come later.
pub fn short_convolution(plan: &mut Plan, index: usize) -> Option<Result> {
    let join = plan.graph.node(index);
    let Op::Concat { dim: 0 } = join.op else { return None };
    let last = plan.graph.readers(index).filter(|readers| readers.count == 2 && readers.last <= index + HORIZON)?.last;
    let (copy, convolve) = (plan.graph.pending(index + 1)?, plan.graph.pending(last)?);
    let (Op::Copy, Op::CausalConv) = (copy.op, convolve.op) else { return None };
    let (history, tokens) = (join.source(0), join.source(1).row_len());
    if ![history, join.dst, copy.dst, convolve.source(1), convolve.dst].into_iter().all(is_packed_f32)
        || join.source(1).ty() != history.ty()
    {
        return None;
    }
    let conv = ShortConv {
        history: *history,
        input: join.source(1).transposed(),
        kernels: *convolve.source(1),
        new_history: copy.dst.reshaped(history.shape()).ok()?,
        spare: *join.dst,
        dst: *convolve.dst,
    };
    let is_apart = |view: &View, others: &[&View]| others.iter().all(|other| !view.overlaps(other));
    let between: Range<usize> = index + 2..last;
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
        && !plan.graph.may_read(between.clone(), &conv.dst)
        && [&conv.dst, &conv.kernels].iter().all(|view| !plan.graph.may_write(between.clone(), view));
    fits.then(|| {
        plan.nodes.extend([index + 1, last]);
        recurrent::short_conv(plan.work, &conv)
    })
}
