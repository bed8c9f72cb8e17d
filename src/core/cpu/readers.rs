//! Finds the results that only this graph's own nodes can read, and which nodes those are.
//!
//! The allocator reuses a tensor's memory after its last reader, so callers cannot rely on it. They can on memory of
//! their own, on an output, and on what a later part of a split graph reads. They also can on the sources of the last
//! node, which is where an eval callback stops a graph.

use super::snapshot::Node;
use crate::core::graph::{Tensor, TensorModel};
use rggml_cpu::Readers;
use rggml_fallible::{Allocated, TryMap, TryVec};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Census {
    /// The lowered node whose result a tensor is, or is a view of.
    producers: FxHashMap<Tensor, usize>,
    results: Vec<Tally>,
    untracked: Vec<Tensor>,
}

#[derive(Default)]
struct Tally {
    readers: Readers,
    /// Operands that the whole graph has, and that have not been met here.
    unmet: isize,
    is_exposed: bool,
}

impl Census {
    /// Counts the readers of each node that has work.
    pub fn take(&mut self, nodes: &[Node], leaves: impl Iterator<Item = Tensor>) -> Allocated {
        let Census { producers, results, untracked } = self;
        producers.clear();
        results.clear();
        untracked.clear();
        let last = nodes.last().map(|node| node.tensor);
        for node in nodes {
            let index = results.len();
            for &source in node.sources.iter().flatten() {
                let Some(tally) = producers.get(&source).map(|&producer| &mut results[producer]) else {
                    expose_owner(source, producers, results);
                    untracked.try_push(source)?;
                    continue;
                };
                tally.unmet -= 1;
                tally.is_exposed |= Some(node.tensor) == last;
                if node.has_work {
                    tally.readers = Readers { count: tally.readers.count + 1, last: index };
                }
            }
            let producer = if node.has_work {
                results.try_push(Tally::default())?;
                // An op in place leaves its result in another tensor's memory, where that one's readers may see it.
                node.owner.is_none().then_some(index)
            } else {
                node.sources[0].filter(|_| node.op.is_empty()).and_then(|source| producers.get(&source).copied())
            };
            let Some(producer) = producer else { continue };
            if node.uses > 0 {
                results[producer].unmet += node.uses as isize;
                producers.try_put(node.tensor, producer)?;
            } else {
                results[producer].is_exposed = true;
            }
        }
        leaves.for_each(|leaf| expose_owner(leaf, producers, results));
        Ok(())
    }

    /// The operands that it did not trace to a node's result. Those that are no nodes at all are among them.
    pub fn untracked(&self) -> &[Tensor] {
        &self.untracked
    }

    /// `lowered` has the nodes that were counted.
    pub fn tell(&self, lowered: &mut rggml_cpu::Graph) {
        for (index, &Tally { readers, unmet, is_exposed }) in self.results.iter().enumerate() {
            if !is_exposed && unmet == 0 && readers.count > 0 {
                lowered.set_readers(index, readers);
            }
        }
    }
}

/// For a view that was not made from a result by view nodes alone, such as the result of an op in place.
fn expose_owner(view: Tensor, producers: &FxHashMap<Tensor, usize>, results: &mut [Tally]) {
    if let Some(&owner) = view.view_source().and_then(|owner| producers.get(&owner)) {
        results[owner].is_exposed = true;
    }
}
