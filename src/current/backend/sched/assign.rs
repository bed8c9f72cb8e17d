//! Chooses a backend for each tensor.
//!
//! Applications tune where their weights lie to ggml's choices, so these are the same, but for the rule that
//! an op runs where it can reach the memory that it writes.

use super::Lane;
use crate::core::graph::{Graph, Tensor, TensorModel};
use crate::core::report::fatal;
use crate::current::abi::{BufferUsage, Op, TensorFlag};
use crate::current::buffer::Buffer;
use rggml_fallible::{Allocated, NoMemory, TryMap};
use rustc_hash::FxHashMap;

/// Each tensor's lane.
#[derive(Default)]
pub struct Assignment {
    lanes: FxHashMap<Tensor, usize>,
    /// A choice was lost for lack of memory. The caller's own choices have no way to fail, so `complete` reports it.
    has_gap: bool,
}

pub fn is_weight(tensor: Tensor) -> bool {
    tensor.buffer().is_some_and(|buffer| buffer.usage() == BufferUsage::Weights)
}

fn computed_nodes(graph: Graph) -> impl DoubleEndedIterator<Item = Tensor> {
    graph.nodes().filter(|node| !node.op().is_view_op())
}

impl Assignment {
    pub fn clear(&mut self) {
        self.lanes.clear();
        self.has_gap = false;
    }

    #[inline]
    pub fn get(&self, tensor: Tensor) -> Option<usize> {
        self.lanes.get(&tensor).copied()
    }

    #[inline]
    pub fn set(&mut self, tensor: Tensor, lane: usize) {
        self.has_gap |= self.lanes.try_put(tensor, lane).is_err();
    }

    /// The lane of a tensor of a graph whose assignment is complete.
    #[inline]
    pub fn lane(&self, tensor: Tensor) -> usize {
        self.get(tensor).unwrap_or_else(|| fatal!("{tensor} is used by a graph that does not hold it"))
    }

    /// Sets a lane unless there is one already, and gives the result.
    fn fill(&mut self, tensor: Tensor, choose: impl FnOnce(&Self) -> Option<usize>) -> Option<usize> {
        self.get(tensor).or_else(|| choose(self).inspect(|&lane| self.set(tensor, lane)))
    }

    fn own_or_owners(&self, tensor: Tensor) -> Option<usize> {
        self.get(tensor).or_else(|| self.get(tensor.view_source()?))
    }

    /// Whether `lane` can read `tensor` where it lies, or will lie.
    pub(super) fn is_reachable(&self, tensor: Tensor, lane: usize, lanes: &[Lane]) -> bool {
        let home = || self.get(tensor.owner()).or_else(|| self.get(tensor));
        let kind = tensor.storage().map(Buffer::kind).or_else(|| Some(lanes[home()?].kind));
        kind.is_some_and(|kind| lanes[lane].device.supports_buffer_type(kind))
    }

    /// Assigns every tensor of `graph` that the caller has not.
    ///
    /// A node that no backend supports goes to the CPU, which fails with a status when it gets there.
    pub(super) fn complete(&mut self, graph: Graph, lanes: &[Lane], offloads: bool) -> Allocated {
        match lanes {
            [only] => self.give_all_to(graph, only),
            _ => self.share_among(graph, lanes, offloads),
        }
        if self.has_gap { Err(NoMemory) } else { Ok(()) }
    }

    fn share_among(&mut self, graph: Graph, lanes: &[Lane], offloads: bool) {
        let cpu = lanes.len() - 1;
        for tensor in graph.leafs().chain(graph.nodes()) {
            self.fill(tensor, |_| anchor(tensor, lanes, offloads));
        }
        // Accelerators spread first, so the CPU gets only what lies between its own nodes.
        for barrier in [Some(cpu), None] {
            self.spread(computed_nodes(graph), lanes, barrier);
            self.spread(computed_nodes(graph).rev(), lanes, barrier);
        }
        for node in computed_nodes(graph) {
            let lane = match self.get(node) {
                Some(lane) => self.promotion(node, lane, lanes),
                None => self.nearest_to_operands(node, lanes).unwrap_or(cpu),
            };
            self.set(node, lane);
        }
        graph.nodes().for_each(|node| self.settle_views_and_operands(node, lanes));
        for leaf in graph.leafs() {
            self.fill(leaf, |known| known.own_or_owners(leaf).or(Some(cpu)));
        }
        self.follow_memory(graph, lanes);
    }

    /// Moves each tensor whose memory is not for its lane to choose, such as an op in place, to a lane that reaches it.
    /// This overrides the caller's choices too.
    fn follow_memory(&mut self, graph: Graph, lanes: &[Lane]) {
        // If no lane can run an op where its target would lie, the target goes to the CPU, which runs them all.
        for writer in computed_nodes(graph).filter(|node| node.is_view() && node.storage().is_none()) {
            if self.lane_at_memory(writer, lanes).is_none() {
                self.set(writer.owner(), lanes.len() - 1);
            }
        }
        for tensor in graph.leafs().chain(graph.nodes()).filter(|tensor| tensor.is_view() || tensor.buffer().is_some())
        {
            if self.get(tensor).is_some_and(|lane| !self.is_reachable(tensor, lane, lanes)) {
                let lane = match tensor.storage() {
                    Some(_) => anchor(tensor, lanes, false),
                    None => self.lane_at_memory(tensor, lanes).or(self.get(tensor.owner())),
                };
                lane.inspect(|&lane| self.set(tensor, lane));
            }
        }
    }

    /// A lane that supports the op of `view` and reaches its memory: its owner's if possible.
    fn lane_at_memory(&self, view: Tensor, lanes: &[Lane]) -> Option<usize> {
        let mut candidates = self.get(view.owner()).into_iter().chain(0..lanes.len());
        candidates.find(|&lane| self.is_reachable(view, lane, lanes) && lanes[lane].device.supports_op(view))
    }

    /// With one backend there is nothing to ask it but whether it can reach the data.
    fn give_all_to(&mut self, graph: Graph, only: &Lane) {
        let mut reachable = only.kind;
        for tensor in graph.leafs().chain(graph.nodes()) {
            if let Some(buffer) = tensor.storage().filter(|buffer| buffer.kind() != reachable) {
                reachable = buffer.kind();
                if !only.device.supports_buffer_type(reachable) {
                    stranded(tensor, buffer);
                }
            }
            self.set(tensor, 0);
        }
    }

    /// Carries each lane but `barrier` on to the unassigned nodes that follow it, where it supports them.
    fn spread(&mut self, nodes: impl Iterator<Item = Tensor>, lanes: &[Lane], barrier: Option<usize>) {
        let mut carried = None;
        for node in nodes {
            match (self.get(node), carried) {
                (Some(lane), _) => carried = Some(lane).filter(|&lane| Some(lane) != barrier),
                (None, Some(lane)) if lanes[lane].device.supports_op(node) => self.set(node, lane),
                (None, _) => {}
            }
        }
    }

    /// A preferred lane that computes in the same memory, as BLAS does with the CPU, or else `lane`.
    fn promotion(&self, node: Tensor, lane: usize, lanes: &[Lane]) -> usize {
        let can_take = |&better: &usize| {
            lanes[better].kind == lanes[lane].kind
                && lanes[better].device.supports_op(node)
                && node.sources().all(|source| self.is_reachable(source, better, lanes))
        };
        (0..lane).find(can_take).unwrap_or(lane)
    }

    /// The first of the lanes that support `node` and need the fewest copies for it.
    fn nearest_to_operands(&self, node: Tensor, lanes: &[Lane]) -> Option<usize> {
        let is_near = |source, lane| self.own_or_owners(source).is_some() && self.is_reachable(source, lane, lanes);
        let able = (0..lanes.len()).filter(|&lane| lanes[lane].device.supports_op(node));
        able.min_by_key(|&lane| node.sources().filter(|&source| !is_near(source, lane)).count())
    }

    /// A view goes with its owner, and any other operand with its first reader.
    fn settle_views_and_operands(&mut self, node: Tensor, lanes: &[Lane]) {
        let first_able = || lanes.iter().position(|lane| lane.device.supports_op(node)).or(Some(lanes.len() - 1));
        let lane = self.fill(node, |known| known.own_or_owners(node).or_else(first_able));
        for source in node.sources() {
            self.fill(source, |known| known.own_or_owners(source).or(lane));
        }
    }
}

/// The lane that a tensor's own memory, its being an input, or its weights tie it to.
fn anchor(tensor: Tensor, lanes: &[Lane], offloads: bool) -> Option<usize> {
    let cpu = lanes.len() - 1;
    let reaches = |lane: &Lane, buffer: Buffer| lane.device.supports_buffer_type(buffer.kind());
    let first_at = |buffer| lanes.iter().position(|lane| reaches(lane, buffer) && lane.device.supports_op(tensor));
    if let Some(buffer) = tensor.storage() {
        let fallback = || if reaches(&lanes[cpu], buffer) { cpu } else { stranded(tensor, buffer) };
        return Some(first_at(buffer).unwrap_or_else(fallback));
    }
    if tensor.has_flag(TensorFlag::Input) {
        return Some(cpu);
    }
    // Their weights, the frequency factors and the sinks, are too small to decide anything.
    if matches!(tensor.op(), Op::Rope | Op::FlashAttnExt) {
        return None;
    }
    let buffer = tensor.sources().find(|&source| is_weight(source))?.storage()?;
    let home = first_at(buffer)?;
    if offloads && home == cpu && buffer.is_host() {
        let taker =
            lanes[..cpu].iter().position(|lane| lane.device.supports_op(tensor) && lane.device.wants_op(tensor));
        return taker.or(Some(cpu));
    }
    Some(home)
}

fn stranded(tensor: Tensor, buffer: Buffer) -> ! {
    fatal!("{tensor} lies in {} memory, where no backend of the scheduler can run {}", buffer.kind(), tensor.op())
}
