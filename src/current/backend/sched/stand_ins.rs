//! The tensors that nodes read in place of operands that lie out of their reach, and the way back to those operands.
//!
//! A reset cannot undo the substitution, since the caller may have freed the graph by then. It is undone when the
//! graph is given to the scheduler again.

use crate::core::graph::{Graph, Tensor, TensorModel};
use crate::core::report::log;
use crate::current::abi::{BufferUsage, Outcome, Status};
use crate::current::alloc::TensorArena;
use rggml_fallible::{Allocated, TryMap};
use rustc_hash::FxHashMap;

/// Bounds what is remembered of graphs that are long gone.
const MAX_ORIGINALS: usize = 1 << 14;

#[derive(Default)]
pub struct StandIns {
    arena: TensorArena,
    /// The operand that was last replaced in a slot of a node. An entry may outlive its tensors, so it counts only
    /// while that slot holds a stand-in, which no new node at the same address does.
    originals: FxHashMap<(Tensor, usize), Tensor>,
}

impl StandIns {
    /// Lets the last graph's stand-ins serve the next.
    pub fn recycle(&mut self) {
        self.arena.recycle();
        if self.originals.len() > MAX_ORIGINALS {
            self.originals.clear();
        }
    }

    pub fn make(&mut self, original: Tensor) -> Allocated<Tensor> {
        self.arena.with_layout_of(original)
    }

    pub fn substitute(&mut self, node: Tensor, slot: usize, original: Tensor, stand_in: Tensor) -> Allocated {
        self.originals.try_put((node, slot), original)?;
        node.set_source(slot, Some(stand_in));
        Ok(())
    }

    fn contains(&self, tensor: Tensor) -> bool {
        // The first two tests spare results and weights the search.
        !tensor.is_computed()
            && tensor.buffer().is_none_or(|buffer| buffer.usage() == BufferUsage::Compute)
            && self.arena.contains(tensor)
    }

    /// Points the nodes of `graph` back at their own operands, or logs why it cannot.
    pub fn restore(&self, graph: Graph) -> Outcome {
        if self.arena.is_empty() {
            return Ok(());
        }
        // A graph that was expanded from nodes after they were split ends at the stand-ins, and lacks what lay beyond.
        if let Some(leaf) = graph.leafs().find(|&leaf| self.contains(leaf)) {
            return Err(refuse(leaf));
        }
        for node in graph.nodes() {
            for (slot, source) in node.source_slots().into_iter().enumerate() {
                if let Some(stand_in) = source.filter(|&source| self.contains(source)) {
                    node.set_source(slot, Some(*self.originals.get(&(node, slot)).ok_or_else(|| refuse(stand_in))?));
                }
            }
        }
        Ok(())
    }
}

fn refuse(stand_in: Tensor) -> Status {
    log!(
        Error,
        "the graph reads {stand_in}, a copy that the scheduler made for an earlier one: build it from new tensors"
    );
    Status::Failed
}
