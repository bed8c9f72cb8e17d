//! Cuts a graph into runs of nodes on one backend, and makes copies of the operands that a run cannot reach.

use super::assign::{Assignment, is_weight};
use super::requests::Requests;
use super::stand_ins::StandIns;
use super::{Lane, PIPELINE_DEPTH};
use crate::core::graph::{Graph, Tensor, TensorModel};
use crate::current::abi::{GGML_SCHED_MAX_SPLIT_INPUTS, Op, TensorFlag, argument, ggml_cgraph};
use crate::current::alloc::Listing;
use rggml_fallible::{Allocated, TryMap, TryVec};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::Range;

/// A split's copies are all live at its start, so this bounds their memory.
const MAX_TRANSFERS: usize = GGML_SCHED_MAX_SPLIT_INPUTS;

/// A tensor, and what stands for it on some lane.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub source: Tensor,
    /// The stand-in of the current stage.
    pub copy: Tensor,
    /// The split changes the stand-in, so it is copied back afterwards.
    pub returns: bool,
    lane: usize,
    /// The stand-in of each stage.
    stages: [Option<Tensor>; PIPELINE_DEPTH],
}

pub struct Split {
    pub lane: usize,
    view: Cell<ggml_cgraph>,
    transfers: Range<usize>,
}

impl Split {
    pub fn graph(&self) -> Graph {
        // SAFETY: it is a view of the graph that was split last, which the caller keeps until it resets.
        unsafe { argument(self.view.as_ptr(), "a split") }
    }
}

#[derive(Default)]
pub struct Splits {
    pub list: Vec<Split>,
    /// What must be copied before each split, in the order of the splits.
    transfers: Vec<Transfer>,
    /// The caller's inputs, in a pipeline. Each stage has its own, so that the next can be filled early.
    staged_inputs: Vec<Transfer>,
    /// The current stage's stand-in for a tensor on a lane.
    copies: FxHashMap<(Tensor, usize), Tensor>,
    requests: Requests,
    pub stand_ins: StandIns,
}

impl Splits {
    pub fn transfers(&self, split: &Split) -> &[Transfer] {
        &self.transfers[split.transfers.clone()]
    }

    /// Forgets the last graph, which may no longer exist.
    pub fn clear(&mut self) {
        self.list.clear();
        self.transfers.clear();
        self.staged_inputs.clear();
        self.copies.clear();
        self.requests.clear();
        self.stand_ins.recycle();
    }

    pub(super) fn cut(
        &mut self,
        graph: Graph,
        assignment: &Assignment,
        lanes: &[Lane],
        stage_count: usize,
        stage: usize,
    ) -> Allocated {
        let mut computed = graph.nodes().enumerate().filter(|(_, node)| !node.op().is_view_op()).peekable();
        let lane = computed.peek().map_or(0, |&(_, node)| assignment.lane(node));
        let mut cutter = Cutter {
            splits: self,
            graph,
            assignment,
            lanes,
            stage_count,
            stage,
            lane,
            first_node: 0,
            first_transfer: 0,
            has_nodes: false,
        };
        if lanes.len() > 1 || stage_count > 1 {
            computed.try_for_each(|(index, node)| cutter.add(index, node))?;
        }
        cutter.close(graph.node_count())
    }

    /// Lets each backend reorder its nodes.
    pub(super) fn optimize(&mut self, lanes: &[Lane]) -> Allocated {
        for split in &self.list {
            self.requests.collect(lanes[split.lane].backend, split.graph())?;
            split.graph().renew_uid();
        }
        Ok(())
    }

    /// Lists the graph as it will run, with each copy made at the start of its split.
    pub fn list_for_allocation(&self, graph: Graph, assignment: &Assignment, listing: &mut Listing) -> Allocated {
        listing.clear();
        for split in &self.list {
            for transfer in self.transfers(split) {
                listing.push_read(transfer.source, assignment.lane(transfer.source))?;
                listing.push_node(transfer.copy, split.lane)?;
            }
            for node in split.graph().nodes() {
                self.requests.list(node, assignment.lane(node), split.lane, listing)?;
            }
            for transfer in self.transfers(split).iter().filter(|transfer| transfer.returns) {
                listing.push_read(transfer.copy, split.lane)?;
                listing.push_read(transfer.source, assignment.lane(transfer.source))?;
            }
        }
        // As leaves, the copies of each stage keep their addresses from one graph to the next.
        let is_staged = |transfer: &&Transfer| transfer.stages.iter().flatten().count() > 1;
        for transfer in self.staged_inputs.iter().chain(&self.transfers).filter(is_staged) {
            transfer.stages.into_iter().flatten().try_for_each(|copy| listing.push_leaf(copy, transfer.lane))?;
        }
        graph.leafs().try_for_each(|leaf| listing.push_leaf(leaf, assignment.lane(leaf)))
    }
}

/// Builds the splits, a node at a time.
struct Cutter<'a> {
    splits: &'a mut Splits,
    graph: Graph,
    assignment: &'a Assignment,
    lanes: &'a [Lane],
    stage_count: usize,
    stage: usize,
    // The open split.
    lane: usize,
    first_node: usize,
    first_transfer: usize,
    has_nodes: bool,
}

impl Cutter<'_> {
    fn close(&mut self, end: usize) -> Allocated {
        let transfers = self.first_transfer..self.splits.transfers.len();
        let view = self.graph.view(self.first_node..end).into();
        (self.first_node, self.first_transfer) = (end, transfers.end);
        self.splits.list.try_push(Split { lane: self.lane, view, transfers })
    }

    fn is_remote(&self, source: Tensor) -> bool {
        self.assignment.get(source) != Some(self.lane) && !self.assignment.is_reachable(source, self.lane, self.lanes)
    }

    fn copy_of(&self, source: Tensor, lane: usize) -> Option<Tensor> {
        self.splits.copies.get(&(source, lane)).copied()
    }

    /// Whether to start a split on the same lane, so that the memory of the open one's copies can be used again.
    /// Newer releases also do so for any remote weight, since the caller's copier may read what the open split computes.
    fn is_crowded_by(&self, node: Tensor) -> bool {
        let count = self.splits.transfers.len() - self.first_transfer;
        let crowds = |source| is_weight(source) || count >= MAX_TRANSFERS && self.copy_of(source, self.lane).is_none();
        let is_in_use = count > 0 || cfg!(weights_start_split) && self.has_nodes;
        is_in_use && node.sources().any(|source| crowds(source) && self.is_remote(source))
    }

    fn add(&mut self, index: usize, node: Tensor) -> Allocated {
        let lane = self.assignment.lane(node);
        if lane != self.lane || self.is_crowded_by(node) {
            self.close(index)?;
            self.lane = lane;
        }
        self.has_nodes = true;
        for (slot, source) in node.source_slots().into_iter().enumerate() {
            let Some(source) = source else { continue };
            if self.stage_count > 1 && source.has_flag(TensorFlag::Input) {
                let home = self.assignment.lane(source);
                if self.copy_of(source, home).is_none() {
                    let staged = self.replicate(source, home, Some(source))?;
                    self.splits.staged_inputs.try_push(staged)?;
                }
            }
            // AdamW writes its moments as well as its weights, and they may lie on different devices.
            let returns = node.op() == Op::OptStepAdamw && matches!(slot, 2 | 3);
            if returns {
                self.forget_copies_of(source.owner());
            }
            if self.is_remote(source) {
                let copy = match self.copy_of(source, lane) {
                    Some(copy) => copy,
                    None => {
                        let transfer = Transfer { returns, ..self.replicate(source, lane, None)? };
                        self.splits.transfers.try_push(transfer)?;
                        transfer.copy
                    }
                };
                self.splits.stand_ins.substitute(node, slot, source, copy)?;
            }
        }
        if let Some(target) = node.view_source() {
            self.forget_copies_of(target);
        }
        Ok(())
    }

    /// Makes later readers copy the data of `owner` again, since a node writes to it.
    fn forget_copies_of(&mut self, owner: Tensor) {
        // A staged input stands for itself.
        self.splits.copies.retain(|&(source, _), &mut copy| source.owner() != owner || copy == source);
    }

    /// Makes a stand-in for each stage, or for each but the current one if that is given.
    fn replicate(&mut self, source: Tensor, lane: usize, current: Option<Tensor>) -> Allocated<Transfer> {
        let mut transfer = Transfer { source, copy: source, returns: false, lane, stages: [None; PIPELINE_DEPTH] };
        for stage in 0..self.stage_count {
            let copy = match current.filter(|_| stage == self.stage) {
                Some(current) => current,
                None => {
                    let copy = self.splits.stand_ins.make(source)?;
                    let backend = self.lanes[lane].backend.name().to_bytes();
                    copy.set_name(&[backend, b"#", source.name().as_bytes(), b"#", &[b'0' + stage as u8]]);
                    copy
                }
            };
            if self.stage_count > 1 {
                // Another stage's graph may be running, so the allocator must never share this memory.
                copy.set_flag(TensorFlag::Input);
                copy.mark_output();
            }
            transfer.stages[stage] = Some(copy);
            if stage == self.stage {
                transfer.copy = copy;
            }
        }
        self.splits.copies.try_put((source, lane), transfer.copy)?;
        Ok(transfer)
    }
}
