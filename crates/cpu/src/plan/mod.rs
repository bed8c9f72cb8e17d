//! Groups a graph's nodes into steps. It looks only a few nodes ahead, since most graphs run once.

mod attention;
#[cfg(test)]
mod tests;

use crate::work::Work;
use crate::{Graph, Node, Result, ops};
use attention::Attention;

/// One or more nodes that one kernel computes.
pub enum Step<'a> {
    Single(Node<'a>),
    Attention(Attention<'a>),
}

impl<'a> Step<'a> {
    /// The step that starts at node `index`.
    pub fn at(graph: &'a Graph, index: usize, may_fuse: bool) -> Step<'a> {
        match may_fuse.then(|| Attention::at(graph, index)) {
            Some(Some(attention)) => Step::Attention(attention),
            _ => Step::Single(graph.node(index)),
        }
    }

    pub fn node_count(&self) -> usize {
        match self {
            Step::Single(_) => 1,
            Step::Attention(_) => Attention::NODES,
        }
    }

    pub fn run(&self, work: &Work) -> Result {
        match self {
            Step::Single(node) => ops::run(work, *node),
            Step::Attention(attention) => attention.run(work),
        }
    }
}
