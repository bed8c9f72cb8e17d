//! Finds chains: runs of row-wise ops in which each reads the result of the one before.

use super::{Plan, attention, product};
use crate::chain::{Action, Chain, Link, MAX_LINKS};
use crate::matmul::Multiplication;
use crate::ops::{Binary, Op, check_choices};
use crate::{Graph, Node, Result, View};
use arrayvec::ArrayVec;
use rggml_quant::Type;
use std::ops::Range;

/// Longer rows would not stay in the cache from link to link.
const MAX_UNIT: usize = 32 << 10;

pub fn in_one_pass(plan: &mut Plan, index: usize) -> Option<Result> {
    let graph = &*plan.graph;
    graph.readers(index)?;
    let (source, first) = first_link(graph.node(index))?;
    let mut chain = Chain { source, links: ArrayVec::new() };
    chain.links.push(first);
    follow(graph, index, &mut chain.links);

    let next = index + chain.links.len();
    if let Some(product) = fed_product(plan, &mut chain, next) {
        plan.nodes.extend(index + 1..next + 1);
        return Some(product::run(plan.graph, plan.work, (&mut plan.nodes, &mut plan.kept), product, Some(&chain)));
    }
    // A shorter chain writes other results, and reads less.
    while chain.links.len() > 1 {
        chain.links.last_mut()?.is_stored = true;
        if is_safe(&chain) {
            plan.nodes.extend(index + 1..index + chain.links.len());
            plan.work.name_kernel("chain");
            return Some(chain.run(plan.work));
        }
        chain.links.pop();
    }
    None
}

/// The product at `next`, if the chain can run on each token as that is rounded.
fn fed_product(plan: &Plan, chain: &mut Chain, next: usize) -> Option<Multiplication> {
    let product = Multiplication::of(plan.graph.pending(next)?)?;
    let (unit, last) = (chain.unit(), chain.links.last_mut()?);
    let feeds = plan.graph.readers(next - 1).is_some()
        && product.input.has_elements_of(last.dst)
        && last.dst.ty() == Type::F32
        && !matches!(last.action, Action::SetRows(_))
        && product.input.row_len().is_multiple_of(unit)
        && product.lists_each_token_once()
        && product.rounds_input_first(plan.work)
        && attention::recognise(plan.graph, next).is_none();
    last.is_stored = !plan.graph.is_read_only_by(next - 1, next);
    // The experts are chosen before the chain runs.
    let spares_ids = |ids: View| chain.links.iter().all(|link| !link.is_stored || !link.dst.overlaps(&ids));
    (feeds && product.ids.is_none_or(spares_ids) && is_safe(chain)).then_some(product)
}

/// A node as the start of a chain, with the view that it starts from.
fn first_link(node: Node<'_>) -> Option<(View, Link<'_>)> {
    let source = node.optional_source(0).filter(|source| source.has_f32_rows() && !source.is_empty())?;
    let action = action(node, 0).filter(|action| !matches!(action, Action::SetRows(_)))?;
    (node.dst.row_len() <= MAX_UNIT || !matches!(action, Action::Norm(..) | Action::Rope { .. }))
        .then_some((*source, Link { action, dst: node.dst, is_stored: true }))
}

/// Adds the nodes after `index`, which is the last of `links` or else what they start from, for as long as they chain.
///
/// A result that the caller can see ends a chain, so that an abort stops the graph there, as in ggml.
pub fn follow<'a>(graph: &'a Graph, mut index: usize, links: &mut ArrayVec<Link<'a>, MAX_LINKS>) {
    while let Some(node) = graph.pending(index + 1).filter(|_| !links.is_full()) {
        let value = graph.node(index).dst;
        let is_value = |slot| node.optional_source(slot).is_some_and(|source| source.has_elements_of(value));
        let is_open =
            graph.readers(index).is_some() && value.ty() == Type::F32 && !matches!(graph.node(index).op, Op::SetRows);
        let Some(action) = (0..2).find(|&slot| is_open && is_value(slot)).and_then(|slot| action(node, slot)) else {
            break;
        };
        let link = Link { action, dst: node.dst, is_stored: true };
        let nests = |other: &Link| link.unit().max(other.unit()).is_multiple_of(link.unit().min(other.unit()));
        if link.unit() > MAX_UNIT || !links.iter().all(nests) {
            break;
        }
        if let Some(last) = links.last_mut() {
            last.is_stored = !graph.is_read_only_by(index, index + 1);
        }
        links.push(link);
        index += 1;
    }
}

/// What a node does to the operand in `slot`, if a chain can do that.
fn action(node: Node<'_>, slot: usize) -> Option<Action<'_>> {
    let (dst, value) = (node.dst, node.source(slot));
    let other = || node.optional_source(1 - slot).filter(|other| other.has_f32_rows() && !other.is_empty());
    let is_dense = dst.is_contiguous() && !dst.is_empty();
    let is_like = is_dense && dst.has_f32_rows() && dst.shape() == value.shape();
    Some(match *node.op {
        Op::Unary(op) if slot == 0 && is_like => Action::Unary(op),
        Op::Norm { norm, eps } if slot == 0 && is_like => Action::Norm(norm, eps),
        Op::Binary(op) if is_like && (slot == 0 || matches!(op, Binary::Add | Binary::Mul)) => {
            Action::Binary(op, other().filter(|other| [1, dst.row_len()].contains(&other.row_len()))?)
        }
        Op::AddId | Op::AddIdOrNothing if slot == 0 && is_like => {
            let (table, ids) = (other().filter(|table| table.row_len() == dst.row_len())?, node.source(2));
            let is_sound = ids.shape()[..2] == dst.shape()[1..3] && check_choices(ids, table.shape()[1]).is_ok();
            is_sound.then_some(Action::AddId { table, ids })?
        }
        Op::Glu { gate, .. } if is_like => {
            Action::Gate { gate, other: other().filter(|other| other.shape() == dst.shape())?, is_second: slot == 1 }
        }
        Op::Rope(ref rope) if slot == 0 && is_like => {
            let (positions, divisors) = (node.source(1), node.optional_source(2));
            let is_row = |view: &View| view.has_f32_rows() && view.row_count() == 1;
            (rope.check(value, positions).is_ok() && divisors.is_none_or(is_row)).then_some(())?;
            Action::Rope { rope, positions, divisors }
        }
        Op::Copy if slot == 0 && is_dense && is_storable(dst) => Action::Copy,
        Op::SetRows
            if slot == 0 && is_storable(dst) && value.row_len() > 1 && value.row_count() == value.shape()[1] =>
        {
            let (ids, mut end) = (node.source(1), 0);
            // Rising indices are all different, so no two threads write one row.
            let rises =
                |row| ids.choice([row, 0, 0], dst.shape()[1]).is_ok_and(|id| std::mem::replace(&mut end, id + 1) <= id);
            (ids.row_len() == value.shape()[1] && (0..ids.row_len()).all(rises)).then_some(Action::SetRows(ids))?
        }
        _ => return None,
    })
}

/// The types of a cache.
fn is_storable(dst: &View) -> bool {
    matches!(dst.ty(), Type::F32 | Type::F16 | Type::BF16 | Type::Q8_0 | Type::Q4_0)
        && dst.has_dense_rows()
        && dst.row_len().is_multiple_of(dst.ty().block_len())
        && !dst.may_overlap_itself()
}

/// The views that a link reads beside the chain's value.
pub fn operands<'a>(link: &Link<'a>) -> impl Iterator<Item = &'a View> + use<'a> {
    let views = match link.action {
        Action::Binary(_, other) | Action::Gate { other, .. } | Action::SetRows(other) => [Some(other), None],
        Action::AddId { table, ids } => [Some(table), Some(ids)],
        Action::Rope { positions, divisors, .. } => [Some(positions), divisors],
        Action::Copy | Action::Unary(_) | Action::Norm(..) => [None; 2],
    };
    views.into_iter().flatten()
}

/// Whether slices may run in any order: no slice writes what another reads or writes.
fn is_safe(chain: &Chain) -> bool {
    // Each view's addresses, whether it is written, and whether its place `i` is element `i` of the chain.
    let mut uses = ArrayVec::<(Range<usize>, bool, bool), { 3 * MAX_LINKS + 1 }>::new();
    let count = chain.source.element_count();
    let is_flat = |view: &View| view.ty() == Type::F32 && view.element_count() == count && view.is_contiguous();
    uses.push((chain.source.span(), false, is_flat(&chain.source)));
    for link in &chain.links {
        let by_element = matches!(link.action, Action::Binary(..) | Action::Gate { .. });
        uses.extend(operands(link).map(|view| (view.span(), false, by_element && is_flat(view))));
        if link.is_stored {
            uses.push((link.dst.span(), true, !matches!(link.action, Action::SetRows(_)) && is_flat(link.dst)));
        }
    }
    uses.iter().enumerate().all(|(i, (span, is_written, is_flat))| {
        uses[..i].iter().all(|(other, other_is_written, other_is_flat)| {
            let is_apart = span.end <= other.start || other.end <= span.start;
            is_apart || !(*is_written || *other_is_written) || (*is_flat && *other_is_flat && span == other)
        })
    })
}
