//! Finds the results that only this graph's own nodes can read, and which nodes those are.
//!
//! The allocator reuses a tensor's memory after its last reader, so callers cannot rely on it. They can on memory of
//! their own, on an output, and on what a later part of a split graph reads. They also can on the sources of the last
//! node, which is where an eval callback stops a graph.

use crate::core::graph::{Graph, Tensor, TensorModel};
use rggml_cpu::Readers;
use rggml_fallible::{Allocated, TryMap, TryVec};
use rustc_hash::FxHashMap;

/// It is kept only for its memory.
#[derive(Default)]
pub struct Census {
    /// The lowered node whose result a tensor is, or is a view of.
    producers: FxHashMap<Tensor, usize>,
    results: Vec<Tally>,
}

#[derive(Default)]
struct Tally {
    readers: Readers,
    /// Operands that the whole graph has, and that have not been met here.
    unmet: isize,
    is_exposed: bool,
}

impl Census {
    /// Tells `lowered`, whose nodes came from `origins`, about its readers.
    ///
    /// `uses` gives how many operands are a tensor, in the whole graph, if nothing but operands can read it.
    pub fn take(
        &mut self,
        graph: Graph,
        origins: &[Tensor],
        uses: impl Fn(Tensor) -> Option<usize>,
        lowered: &mut rggml_cpu::Graph,
    ) -> Allocated {
        let Census { producers, results } = self;
        producers.clear();
        results.clear();
        let last = graph.nodes().next_back();
        for node in graph.nodes() {
            let (index, is_lowered) = (results.len(), origins.get(results.len()) == Some(&node));
            for source in node.sources() {
                let Some(tally) = producers.get(&source).map(|&producer| &mut results[producer]) else {
                    expose_owner(source, producers, results);
                    continue;
                };
                tally.unmet -= 1;
                tally.is_exposed |= Some(node) == last;
                if is_lowered {
                    tally.readers = Readers { count: tally.readers.count + 1, last: index };
                }
            }
            let producer = if is_lowered {
                results.try_push(Tally::default())?;
                // An op in place leaves its result in another tensor's memory, where that one's readers may see it.
                node.view_source().is_none().then_some(index)
            } else {
                node.source(0).filter(|_| node.op().is_empty()).and_then(|source| producers.get(&source).copied())
            };
            let Some(producer) = producer else { continue };
            match uses(node).filter(|&count| count > 0) {
                Some(count) => {
                    results[producer].unmet += count as isize;
                    producers.try_put(node, producer)?;
                }
                None => results[producer].is_exposed = true,
            }
        }
        graph.leafs().for_each(|leaf| expose_owner(leaf, producers, results));
        for (index, &Tally { readers, unmet, is_exposed }) in results.iter().enumerate() {
            if !is_exposed && unmet == 0 && readers.count > 0 {
                lowered.set_readers(index, readers);
            }
        }
        Ok(())
    }
}

/// For a view that was not made from a result by view nodes alone, such as the result of an op in place.
fn expose_owner(view: Tensor, producers: &FxHashMap<Tensor, usize>, results: &mut [Tally]) {
    if let Some(&owner) = view.view_source().and_then(|owner| producers.get(&owner)) {
        results[owner].is_exposed = true;
    }
}
