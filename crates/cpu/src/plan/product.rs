//! A product with the ops around it: a chain that makes its input, and element-wise ops on its results.

use super::{HORIZON, Nodes, Plan, rows, upcoming};
use crate::chain::{Action, Chain};
use crate::matmul::{Fused, Multiplication, Rounded};
use crate::pool::Upcoming;
use crate::work::Work;
use crate::{Graph, Result, View};
use arrayvec::ArrayVec;

/// Beyond this, a task's results are a strip of columns that has left the cache. A chain over whole rows is then several
/// times faster, and can also feed the next product.
const EPILOGUE_TOKENS: usize = 32;

pub fn with_its_neighbours(plan: &mut Plan, index: usize) -> Option<Result> {
    let node = plan.graph.node(index);
    // With no epilogue to have and no input to round, a tiny product is better off without the search.
    if !plan.graph.is_read_only_by(index, index + 1) && !node.optional_source(0)?.ty().is_quantized() {
        return None;
    }
    let product = Multiplication::of(node)?;
    Some(run(plan.graph, plan.work, (&mut plan.nodes, &mut plan.kept), product, None))
}

/// Runs the product that is the last of `nodes`, and adds those of its epilogue.
pub fn run<'a>(
    graph: &Graph,
    work: &'a Work<'a>,
    (nodes, kept): (&mut Nodes, &mut Option<(usize, Rounded<'a>)>),
    mut product: Multiplication,
    prologue: Option<&Chain>,
) -> Result {
    let index = nodes[nodes.len() - 1];
    let epilogue = epilogue(graph, work, index, &product);
    if let Some(last) = epilogue.links.last() {
        product.dst = last.dst.reshaped(product.dst.shape())?;
        nodes.extend(index + 1..index + 1 + epilogue.links.len());
    }
    let mut rounded = kept.take_if(|(reader, _)| *reader <= index).filter(|kept| kept.0 == index).map(|kept| kept.1);
    rounded.take_if(|_| prologue.is_some());
    let epilogue = Some(&epilogue).filter(|chain| !chain.links.is_empty());
    let next = if work.threads() > 1 { upcoming::after(graph, index) } else { None };
    let next = next.as_ref().map(|(starts, bytes)| Upcoming { starts, bytes: *bytes });
    product.run(work, Fused { prologue, epilogue, next }, &mut rounded)?;
    if let Some(later) = rounded.and_then(|rounded| Some((next_with_same_input(graph, index, &product)?, rounded))) {
        *kept = Some(later);
    }
    Ok(())
}

/// The element-wise ops after a product that can update its results in place, where the last of them has its own.
fn epilogue<'a>(graph: &'a Graph, work: &Work, index: usize, product: &Multiplication) -> Chain<'a> {
    let mut chain = Chain { source: product.dst, links: ArrayVec::new() };
    if product.dst.row_count() <= EPILOGUE_TOKENS
        && product.dst.has_f32_rows()
        && graph.is_read_only_by(index, index + 1)
    {
        rows::follow(graph, index, &mut chain.links);
    }
    let links = &mut chain.links;
    let is_elementwise = |action| match action {
        // A prologue may yet write other ids than the product's own.
        Action::AddId { ids, .. } => product.ids == Some(*ids),
        _ => matches!(action, Action::Unary(_) | Action::Binary(..) | Action::Gate { .. }),
    };
    links.truncate(links.iter().take_while(|link| is_elementwise(link.action)).count());
    links.truncate(links.iter().take_while(|link| !link.is_stored).count() + 1);
    while let Some(last) = links.last() {
        let is_apart = |view: &View| !view.overlaps(last.dst);
        if links.iter().flat_map(rows::operands).chain([&product.weights]).chain(&product.ids).all(is_apart)
            && (is_apart(&product.input) || product.rounds_input_first(work))
        {
            break;
        }
        links.pop();
    }
    links.iter_mut().for_each(|link| link.is_stored = false);
    chain
}

/// The next product that reads the same tokens, unchanged: as for Q, K and V, or for the gate and up.
fn next_with_same_input(graph: &Graph, index: usize, product: &Multiplication) -> Option<usize> {
    let shares = |&later: &usize| {
        let node = graph.node(later);
        node.optional_source(1) == Some(&product.input)
            && Multiplication::of(node).is_some_and(|other| other.ids == product.ids)
    };
    let later = (index + 1..graph.len().min(index + HORIZON)).find(shares)?;
    [&product.input].into_iter().chain(&product.ids).all(|view| !graph.may_write(index..later, view)).then_some(later)
}
