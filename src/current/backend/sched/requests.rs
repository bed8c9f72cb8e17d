//! The memory that backends ask for beyond what a graph shows: longer lives for tensors, and scratch.

use crate::core::graph::{Graph, Tensor, packed_layout};
use crate::core::report::{fatal, require};
use crate::current::abi::Type;
use crate::current::alloc::{Listing, TensorArena};
use crate::current::backend::{Backend, Lifetimes};
use rggml_fallible::{Allocated, TryVec};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Requests {
    /// For a node, the tensors that stay allocated until it has run.
    kept: FxHashMap<Tensor, Vec<Tensor>>,
    /// For a node, the scratch that is allocated before it runs.
    scratch: FxHashMap<Tensor, Vec<Tensor>>,
    arena: TensorArena,
}

impl Requests {
    pub fn clear(&mut self) {
        self.kept.clear();
        self.scratch.clear();
        self.arena.recycle();
    }

    /// Lets `backend` reorder `graph`, and notes what it asks for.
    pub fn collect(&mut self, backend: Backend, graph: Graph) -> Allocated {
        let mut collector = Collector { requests: self, spans: Vec::new(), outcome: Ok(()) };
        backend.optimize(graph, &mut collector);
        for [first, last] in collector.spans {
            let is_in_order = graph.nodes().skip_while(|&node| node != first).any(|node| node == last);
            require!(
                is_in_order,
                "{backend} wants scratch from {first} to {last}, which are not its nodes in that order"
            );
        }
        collector.outcome
    }

    /// Lists `node` with what was asked for around it.
    pub fn list(&self, node: Tensor, lane: usize, split_lane: usize, listing: &mut Listing) -> Allocated {
        self.scratch
            .get(&node)
            .into_iter()
            .flatten()
            .try_for_each(|&scratch| listing.push_node(scratch, split_lane))?;
        listing.push_node(node, lane)?;
        self.kept.get(&node).into_iter().flatten().try_for_each(|&kept| listing.push_read(kept, split_lane))
    }
}

#[cfg_attr(not(graph_scratch), allow(dead_code))]
struct Collector<'a> {
    requests: &'a mut Requests,
    /// The first and last node of each scratch tensor, to be checked once the order is final.
    spans: Vec<[Tensor; 2]>,
    outcome: Allocated,
}

#[cfg_attr(not(graph_scratch), allow(dead_code))]
fn note(lists: &mut FxHashMap<Tensor, Vec<Tensor>>, node: Tensor, tensor: Tensor) -> Allocated {
    lists.try_reserve(1)?;
    lists.entry(node).or_default().try_push(tensor)
}

impl Lifetimes for Collector<'_> {
    fn keep(&mut self, tensor: Tensor, until: Tensor) {
        self.outcome = self.outcome.and(note(&mut self.requests.kept, until, tensor));
    }

    fn scratch(&mut self, size: usize, first: Tensor, last: Tensor) -> Tensor {
        let shape = [size as i64, 1, 1, 1];
        let layout = packed_layout(Type::I8, shape).filter(|_| size > 0);
        let (strides, _) = layout.unwrap_or_else(|| fatal!("{first} cannot have {size} bytes of scratch"));
        // The backend would use whatever it is given, so there is no way to fail.
        let scratch = self.requests.arena.with_layout(Type::I8, shape, strides);
        let scratch = scratch.unwrap_or_else(|_| fatal!("no memory to describe the scratch of {first}"));
        scratch.name_after(first, " (scratch)");
        let noted = note(&mut self.requests.scratch, first, scratch).and(self.spans.try_push([first, last]));
        self.outcome = self.outcome.and(noted);
        self.keep(scratch, last);
        scratch
    }
}
