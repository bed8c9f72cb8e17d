//! Finds the weights that will be read next, for the threads to fetch while they wait.

use super::HORIZON;
use crate::ops::Op;
use crate::{Graph, Node};
use arrayvec::ArrayVec;

/// With more, arithmetic is the limit and not memory.
const MOST_TOKENS: usize = 4;
/// A smaller product may stay on the calling thread.
const FEWEST_BYTES: usize = 48 << 10;

/// Where the matrices start, in rising order.
pub type Starts = ArrayVec<usize, 32>;

/// The matrices of the first large product after node `index`, and the size of each. `None` if it has many tokens, or
/// if its experts are not chosen yet.
pub fn after(graph: &Graph, index: usize) -> Option<(Starts, usize)> {
    let mut later = index + 1..graph.len().min(index + HORIZON);
    let (next, bytes) = later.find_map(|next| Some((next, large_matrix_bytes(graph.pending(next)?)?)))?;
    let (node, mut starts) = (graph.node(next), Starts::new());
    let weights = node.source(0);
    if *node.op == Op::MulMat {
        starts.push(weights.data().addr());
        return (node.dst.row_count() <= MOST_TOKENS).then_some((starts, bytes));
    }
    let ids = node.optional_source(2)?;
    let [slots, tokens, ..] = ids.shape();
    if ids.is_empty() || ids.element_count() > starts.capacity() || graph.may_write(index..next, ids) {
        return None;
    }
    for i in 0..slots * tokens {
        let expert = ids.choice([i % slots, i / slots, 0], weights.shape()[2]).ok()?;
        let start = weights.row_ptr([0, expert, 0]).addr();
        if let Err(place) = starts.binary_search(&start) {
            starts.insert(place, start);
        }
    }
    Some((starts, bytes))
}

fn large_matrix_bytes(node: Node) -> Option<usize> {
    let is_product = matches!(node.op, Op::MulMat | Op::MulMatId | Op::MulMatIdOrZero);
    let weights =
        node.optional_source(0).filter(|weights| is_product && weights.is_contiguous() && !weights.is_empty())?;
    Some(weights.ty().row_bytes(weights.row_len()) * weights.shape()[1]).filter(|&bytes| bytes >= FEWEST_BYTES)
}
