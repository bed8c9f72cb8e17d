//! A C graph's work as the kernels take it, which is kept for as long as the graph stays the same.

use super::readers::Census;
use super::snapshot::{Change, Snapshot};
use crate::core::abi::Outcome;
use crate::core::graph::{Graph, Tensor};
use rggml_fallible::TryVec;

#[derive(Default)]
pub struct Lowered {
    pub graph: rggml_cpu::Graph,
    /// The C node behind each node of `graph`.
    pub origins: Vec<Tensor>,
    census: Census,
    snapshot: Snapshot,
}

impl Lowered {
    pub fn clear(&mut self) {
        self.graph.clear();
        self.origins.clear();
    }

    /// Makes this the work of `graph`, and tells the planner who reads each result.
    ///
    /// `uses` gives how many operands are a tensor, in the whole graph, if nothing but operands can read it.
    /// `add` pushes one node, and goes by no more than a [`Snapshot`] holds.
    pub fn update(
        &mut self,
        graph: Graph,
        uses: impl Fn(Tensor) -> Option<usize>,
        add: impl Fn(&mut rggml_cpu::Graph, Tensor) -> Outcome,
    ) -> Outcome {
        let change = self.snapshot.retake(graph, uses)?;
        if change != Change::Nothing {
            self.clear();
            for node in self.snapshot.nodes().iter().filter(|node| node.has_work) {
                add(&mut self.graph, node.tensor)?;
                self.origins.try_push(node.tensor)?;
            }
            if change == Change::Wiring {
                self.census.take(self.snapshot.nodes(), graph.leafs())?;
                self.snapshot.add_operands(self.census.untracked())?;
            }
            self.census.tell(&mut self.graph);
        }
        self.snapshot.confirm();
        Ok(())
    }
}
