//! Finds chains: runs of row-wise ops in which each reads the result of the one before.

use super::step::Method;
use super::{Planner, Step, attention, links, product};
use crate::chain::{Chain, Link, Links, MAX_LINKS};
use crate::matmul::Multiplication;
use crate::ops::Op;
use crate::{Node, View};
use rggml_quant::Type;

/// Longer rows would not stay in the cache from link to link.
const MAX_UNIT: usize = 32 << 10;

pub fn in_one_pass(planner: Planner, index: usize) -> Option<Step> {
    let (graph, node) = (planner.graph, planner.graph.node(index));
    graph.readers(index)?;
    node.optional_source(0).filter(|source| source.has_f32_rows() && !source.is_empty() && links::fits(node, 0))?;
    let mut chain = Chain { graph, first: index, links: Links { len: 1, second: 0, stored: 0 } };
    (chain.link(0).unit() <= MAX_UNIT).then_some(())?;
    follow(&mut chain);

    if let Some(step) = into_product(planner, chain) {
        return Some(step);
    }
    // A shorter chain writes other results, and reads less.
    (2..=chain.links.len).rev().find_map(|len| {
        let links = Links { len, stored: chain.links.stored | 1 << (len - 1), ..chain.links };
        is_safe(Chain { links, ..chain }).then(|| Step::new(index, index + usize::from(len) - 1, Method::Chain(links)))
    })
}

/// The step of the product after a chain, if that can run on each token as it is rounded.
fn into_product(planner @ Planner { graph, settings }: Planner, mut chain: Chain) -> Option<Step> {
    let (next, last) = (chain.first + chain.len(), chain.link(chain.len() - 1).node);
    let product = Multiplication::of(graph.unplanned(next)?)?;
    chain.links.stored |= u16::from(!graph.is_read_only_by(next - 1, next)) << (chain.len() - 1);
    // The experts are chosen before the chain runs.
    let spares_ids = |ids: &View| chain.iter().all(|link| !link.is_stored || !link.node.dst.overlaps(ids));
    let feeds = graph.readers(next - 1).is_some()
        && last.dst.ty() == Type::F32
        && !matches!(last.op, Op::SetRows)
        && product.input.is_reshaping_of(last.dst)
        && product.input.row_len().is_multiple_of(chain.unit())
        && product.lists_each_token_once()
        && product.rounds_input_first(settings)
        && attention::recognise(graph, next).is_none()
        && product.ids.is_none_or(spares_ids)
        && is_safe(chain);
    feeds.then(|| product::step(planner, chain.links, next, &product))
}

/// Adds the nodes after a chain, for as long as each reads the one before. It leaves the last link unstored.
/// A chain with no link yet starts from the node before it, whose result is contiguous.
///
/// A result that the caller can see ends a chain, so that an abort stops the graph there, as in ggml.
pub fn follow(chain: &mut Chain) {
    let graph = chain.graph;
    while chain.len() < MAX_LINKS {
        let (place, next) = (chain.len(), chain.first + chain.len());
        let (Some(node), Some(_)) = (graph.unplanned(next), graph.readers(next - 1)) else { break };
        let before = graph.node(next - 1);
        let is_value = |slot| node.optional_source(slot).is_some_and(|source| source.is_reshaping_of(before.dst));
        let is_open = before.dst.ty() == Type::F32 && !matches!(before.op, Op::SetRows);
        let Some(slot) = (0..2).find(|&slot| is_open && is_value(slot)).filter(|&slot| links::fits(node, slot)) else {
            break;
        };
        let unit = Link { node, is_second: slot == 1, is_stored: false }.unit();
        let nests = |other: Link| unit.max(other.unit()).is_multiple_of(unit.min(other.unit()));
        if unit > MAX_UNIT || (unit > 1 && !chain.iter().all(nests)) {
            break;
        }
        if place > 0 && !graph.is_read_only_by(next - 1, next) {
            chain.links.stored |= 1 << (place - 1);
        }
        chain.links.second |= (slot as u16) << place;
        chain.links.len += 1;
    }
}

/// Whether slices may run in any order: no slice writes what another reads or writes.
fn is_safe(chain: Chain) -> bool {
    let count = chain.source().element_count();
    // Whether a view's place `i` is element `i` of the chain.
    let is_flat = |view: &View| view.ty() == Type::F32 && view.element_count() == count && view.is_contiguous();
    let stored = (0..chain.len()).filter(|&i| chain.links.stored >> i & 1 == 1);
    stored.map(|i| (i, chain.link(i).node)).all(|(writer, Node { op, dst, .. })| {
        let (span, is_in_order) = (dst.span(), !matches!(op, Op::SetRows) && is_flat(dst));
        let suits = |view: &View, by_element: bool| {
            !view.meets(&span) || (is_in_order && by_element && view.data() == dst.data() && is_flat(view))
        };
        suits(chain.source(), true)
            && chain.iter().enumerate().all(|(i, link @ Link { node, is_stored, .. })| {
                let by_element = matches!(node.op, Op::Binary(_) | Op::Glu { .. });
                // Only the last link can be a `SetRows`.
                links::operands(link).all(|view| suits(view, by_element))
                    && (i >= writer || !is_stored || suits(node.dst, true))
            })
    })
}
