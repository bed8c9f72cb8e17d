//! A product with the ops around it: a chain that makes its input, and element-wise ops on its results.

use super::step::Method;
use super::upcoming::{self, Starts, Weights};
use super::{HORIZON, Planner, Run, Step, links, rows};
use crate::chain::{Chain, Link, Links};
use crate::matmul::{Fused, Multiplication};
use crate::ops::Op;
use crate::{Graph, Node, Result, View};
use std::num::NonZero;

/// Beyond this, a task's results are a strip of columns that has left the cache. A chain over whole rows is then several
/// times faster, and can also feed the next product.
const EPILOGUE_TOKENS: usize = 32;

#[derive(Clone, Copy)]
pub struct Neighbours {
    prologue: Links,
    epilogue: Links,
    /// The later product that can take this one's rounded input.
    same_input: Option<NonZero<usize>>,
    upcoming: Option<Weights>,
}

pub fn with_its_neighbours(planner: Planner, index: usize) -> Option<Step> {
    let node = planner.graph.node(index);
    // With no epilogue to have and no input to round, a tiny product is better off without the search.
    if !planner.graph.is_read_only_by(index, index + 1) && !node.optional_source(0)?.ty().is_quantized() {
        return None;
    }
    Some(step(planner, Links::default(), index, &Multiplication::of(node)?))
}

/// For the product at `index`, which comes right after the nodes of `prologue`.
pub fn step(planner: Planner, prologue: Links, index: usize, product: &Multiplication) -> Step {
    let (graph, epilogue) = (planner.graph, epilogue(planner, index, product));
    let same_input = next_with_same_input(graph, index, product).and_then(NonZero::new);
    let neighbours = Neighbours { prologue, epilogue, same_input, upcoming: upcoming::after(graph, index) };
    Step::new(index - usize::from(prologue.len), index + usize::from(epilogue.len), Method::Product(neighbours))
}

#[inline]
pub fn run(run: &mut Run, first: usize, last: usize, neighbours: &Neighbours) -> Result {
    let (graph, index) = (&*run.graph, first + usize::from(neighbours.prologue.len));
    let chain = |first, links: Links| (links.len > 0).then_some(Chain { graph, first, links });
    let (prologue, epilogue) = (chain(first, neighbours.prologue), chain(index + 1, neighbours.epilogue));
    let mut product = Multiplication::from(graph.node(index));
    if epilogue.is_some() {
        product.dst = graph.node(last).dst.reshaped(product.dst.shape())?;
    }
    let kept = run.kept.take_if(|(reader, _)| *reader <= index);
    let mut rounded = kept.filter(|(reader, _)| *reader == index && prologue.is_none()).map(|kept| kept.1);
    let mut starts = Starts::new();
    let next = neighbours.upcoming.filter(|_| run.work.threads() > 1).and_then(|next| next.list(graph, &mut starts));
    product.run(run.work, Fused { prologue, epilogue, next }, &mut rounded)?;
    if let Some((reader, rounded)) = neighbours.same_input.zip(rounded) {
        run.kept = Some((reader.get(), rounded));
    }
    Ok(())
}

/// The element-wise ops after a product that can update its results in place, where the last of them has its own.
fn epilogue(Planner { graph, settings }: Planner, index: usize, product: &Multiplication) -> Links {
    let mut chain = Chain { graph, first: index + 1, links: Links::default() };
    if graph.is_read_only_by(index, index + 1)
        && product.dst.row_count() <= EPILOGUE_TOKENS
        && product.dst.is_packed_f32()
    {
        rows::follow(&mut chain);
    }
    let is_elementwise = |Link { node, .. }: &Link| match node.op {
        // A prologue may yet write other ids than the product's own.
        Op::AddId | Op::AddIdOrNothing => product.ids == Some(node.source(2)),
        op => matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Glu { .. }),
    };
    let fits = |&len: &usize| {
        let span = graph.node(index + len).dst.span();
        let is_apart = |view: &View| !view.meets(&span);
        chain.iter().take(len).all(|link| links::operands(link).all(is_apart))
            && is_apart(product.weights)
            && product.ids.is_none_or(is_apart)
            && (is_apart(product.input) || product.rounds_input_first(settings))
    };
    let longest = chain.iter().take_while(is_elementwise).count().min(chain.links.stored.trailing_zeros() as usize + 1);
    Links { len: (1..=longest).rfind(fits).unwrap_or(0) as u8, stored: 0, ..chain.links }
}

/// The next product that reads the same tokens, unchanged: as for Q, K and V, or for the gate and up.
fn next_with_same_input(graph: &Graph, index: usize, product: &Multiplication) -> Option<usize> {
    // No other input is rounded to bytes.
    product.weights.ty().is_quantized().then_some(())?;
    let shares = |node: Node| {
        node.op.is_product()
            && node.optional_source(1) == Some(product.input)
            && Multiplication::from(node).ids == product.ids
    };
    // The allocator soon reuses the memory of an input that has no more readers, and the search can end there.
    let ends = |&later: &usize| graph.node(later).dst.data() == product.input.data() || shares(graph.node(later));
    let later = (index + 1..graph.len().min(index + HORIZON)).find(ends).filter(|&later| shares(graph.node(later)))?;
    [product.input].into_iter().chain(product.ids).all(|view| !graph.may_write(index..later, view)).then_some(later)
}
