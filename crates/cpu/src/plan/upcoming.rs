//! Finds the weights that will be read next, for the threads to fetch while they wait.

use super::HORIZON;
use crate::ops::Op;
use crate::pool::Upcoming;
use crate::{Graph, Node, View};
use arrayvec::ArrayVec;

/// With more, arithmetic is the limit and not memory.
const MOST_TOKENS: usize = 4;
/// A smaller product may stay on the calling thread.
const FEWEST_BYTES: usize = 48 << 10;
const MOST_MATRICES: usize = 32;

/// Where the matrices start, in rising order.
pub type Starts = ArrayVec<usize, MOST_MATRICES>;

#[derive(Clone, Copy)]
pub enum Weights {
    Matrix {
        start: usize,
        bytes: usize,
    },
    /// Those that this node's ids pick.
    Experts(usize),
}

/// Of the first large product after node `index`. `None` if it has many tokens, or if its experts are not chosen by then.
pub fn after(graph: &Graph, index: usize) -> Option<Weights> {
    let next = (index + 1..graph.len().min(index + HORIZON)).find(|&next| is_large_product(graph.node(next)))?;
    let node = graph.node(next);
    if matches!(node.op, Op::MulMat) {
        let (start, bytes) = (node.source(0).data().addr(), matrix_bytes(node.source(0)));
        return (node.dst.row_count() <= MOST_TOKENS).then_some(Weights::Matrix { start, bytes });
    }
    let ids = node.optional_source(2)?;
    let are_chosen = (1..=MOST_MATRICES).contains(&ids.element_count()) && !graph.may_write(index..next, ids);
    are_chosen.then_some(Weights::Experts(next))
}

impl Weights {
    /// `starts` is empty. `None` if an id picks no expert.
    #[inline]
    pub fn list<'a>(self, graph: &Graph, starts: &'a mut Starts) -> Option<Upcoming<'a>> {
        let bytes = match self {
            Weights::Matrix { start, bytes } => {
                starts.push(start);
                bytes
            }
            Weights::Experts(index) => list_experts(graph.node(index), starts)?,
        };
        Some(Upcoming { starts, bytes })
    }
}

/// Gives the size of each.
fn list_experts(node: Node, starts: &mut Starts) -> Option<usize> {
    let (experts, ids) = (node.source(0), node.source(2));
    let [slots, tokens, ..] = ids.shape();
    for i in 0..slots * tokens {
        let expert = ids.choice([i % slots, i / slots, 0], experts.shape()[2]).ok()?;
        let start = experts.row_ptr([0, expert, 0]).addr();
        if let Err(place) = starts.binary_search(&start) {
            starts.insert(place, start);
        }
    }
    Some(matrix_bytes(experts))
}

fn is_large_product(node: Node) -> bool {
    let is_large =
        |weights: &View| matrix_bytes(weights) >= FEWEST_BYTES && weights.is_contiguous() && !weights.is_empty();
    node.op.is_product() && node.optional_source(0).is_some_and(is_large)
}

fn matrix_bytes(weights: &View) -> usize {
    weights.ty().row_bytes(weights.row_len()) * weights.shape()[1]
}
