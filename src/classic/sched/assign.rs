//! Chooses a backend for each tensor of a graph. Backends are known by their places in the list, best first.

use crate::classic::backend::Buffer;
use crate::core::graph::{Graph, Tensor, TensorModel};
use rustc_hash::FxHashMap;

pub type Homes = FxHashMap<Tensor, usize>;

/// Completes `homes`, which holds the caller's choices. `home_of` gives the backend that can use a buffer.
pub fn assign(homes: &mut Homes, graph: Graph, backend_count: usize, home_of: impl Fn(Buffer) -> usize) {
    let fallback = backend_count - 1;
    let tensors = || graph.leafs().chain(graph.nodes().flat_map(|node| node.sources().chain([node])));
    for tensor in tensors() {
        let read = tensor.sources().filter_map(Tensor::buffer).filter(|buffer| buffer.attracts_readers());
        if let Some(home) = tensor.storage().map(&home_of).or_else(|| read.map(&home_of).min()) {
            homes.entry(tensor).or_insert(home);
        }
    }

    // A choice spreads to the nodes around it, and the last backend takes only what the others have not reached.
    let work = graph.nodes().filter(|node| !node.op().is_view_op());
    for reach in [fallback, backend_count] {
        spread(homes, work.clone().rev(), reach);
        spread(homes, work.clone(), reach);
    }

    // A view lies where its owner does, so a node that writes in place must run there.
    for node in graph.nodes() {
        let wish = homes.get(&node).copied();
        for tensor in [node].into_iter().chain(node.sources()) {
            let reader = wish.or_else(|| first_reader(homes, graph, node)).unwrap_or(fallback);
            let home = *homes.entry(tensor.owner()).or_insert(reader);
            homes.insert(tensor, home);
        }
    }
}

fn spread(homes: &mut Homes, nodes: impl Iterator<Item = Tensor>, reach: usize) {
    let mut current = None;
    for node in nodes {
        match homes.get(&node) {
            Some(&home) => current = (home < reach).then_some(home),
            None => homes.extend(current.map(|home| (node, home))),
        }
    }
}

/// For a view of an input that nothing has placed.
fn first_reader(homes: &Homes, graph: Graph, view: Tensor) -> Option<usize> {
    let owner = view.view_source().filter(|owner| !homes.contains_key(owner))?;
    let reads_it = |node: &Tensor| node.sources().any(|source| source.view_source() == Some(owner));
    graph.nodes().filter(reads_it).find_map(|node| homes.get(&node).copied())
}
