//! A graph as the devices run it: stretches that each computes alone, and sums between them.

use super::shard::Shards;
use super::stream::Link;
use super::{PerDevice, memory};
use crate::core::graph::{Graph, OwnedContext, Tensor, TensorModel};
use crate::core::report::log;
use crate::current::abi::{IntoC, Op, Outcome, Status, TensorFlag, argument, ggml_cgraph};
use crate::current::alloc::TensorArena;
use crate::current::backend::Backend;
use crate::current::buffer::{Buffer, OwnedBuffer};
use rggml_fallible::{Arc, TryVec};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::collections::hash_map::Entry;

/// Where terms land on the device that adds them. Each pair has its own, so no copy overtakes an earlier sum.
#[derive(Default)]
pub struct Scratch {
    size: usize,
    buffers: FxHashMap<(usize, usize), OwnedBuffer>,
}

impl Scratch {
    fn buffer(&mut self, from: usize, to: usize, members: &[Backend]) -> Option<Buffer> {
        self.buffers.try_reserve(1).ok()?;
        Some(match self.buffers.entry((from, to)) {
            Entry::Occupied(buffer) => **buffer.get(),
            Entry::Vacant(place) => {
                **place.insert(OwnedBuffer::allocate(members[to].device().buffer_type(), self.size)?)
            }
        })
    }
}

/// Nodes of one device.
struct Stretch(Cell<ggml_cgraph>);

impl Stretch {
    fn graph(&self) -> Graph {
        // SAFETY: it is a view of a lane, and the program that holds both uses the handle only for a call.
        unsafe { argument(self.0.as_ptr(), "a stretch") }
    }

    fn queue(&self, backend: Backend) -> Outcome {
        // Some backends abort on an empty graph.
        if self.graph().node_count() > 0 { backend.queue_graph(self.graph()) } else { Ok(()) }
    }
}

/// Adds the terms on one device and hands the result round, so that every device has the same bits.
struct Sum {
    terms: PerDevice<Tensor>,
    root: usize,
    /// Each other device that has a term, and where that lands.
    landings: PerDevice<(usize, Tensor)>,
    additions: Stretch,
}

impl Sum {
    fn queue(&self, members: &[Backend]) -> Outcome {
        let root = members[self.root];
        for &(device, landing) in &self.landings {
            root.queue_copy(members[device], self.terms[device], landing)?;
        }
        self.additions.queue(root)?;
        for (device, (&member, &term)) in members.iter().zip(&self.terms).enumerate() {
            // A device that gave no term may still be using that memory for earlier nodes.
            if !term.has_flag(TensorFlag::Compute) {
                member.synchronize();
            }
            if device != self.root {
                member.queue_copy(root, self.terms[self.root], term)?;
            }
        }
        Ok(())
    }
}

pub struct Program {
    uid: u64,
    /// A stretch for each device, and the sum that follows.
    phases: Vec<(PerDevice<Stretch>, Option<Sum>)>,
    /// Every device's nodes, and how many of them are in stretches.
    lanes: PerDevice<(Graph, usize)>,
    _context: OwnedContext,
    arena: TensorArena,
    shards: Vec<Arc<Shards>>,
}

impl Program {
    pub fn new(graph: Graph, members: &[Backend], scratch: &mut Scratch) -> Result<Program, Status> {
        let mut nodes = Vec::new();
        for node in graph.nodes() {
            match memory::shards(node) {
                Some(shards) => nodes.try_push((node, shards))?,
                // A split takes in the views that lie between its nodes, wherever their data is.
                None if node.op().is_empty() || node.is_empty() => {}
                None => {
                    log!(Error, "a meta backend cannot compute {node}, which is not in a meta buffer");
                    return Err(Status::Failed);
                }
            }
        }
        let sums = nodes.iter().filter(|(_, shards)| shards.is_partial).map(|(node, _)| node);
        let size = sums
            .clone()
            .map(|&node| node.storage().map_or(0, |buffer| buffer.kind().size_of(node)))
            .fold(0, usize::max);
        if size > scratch.size {
            members.iter().for_each(|member| member.synchronize());
            *scratch = Scratch { size, ..Scratch::default() };
        }

        let capacity = nodes.len() + sums.count() * members.len();
        let context =
            OwnedContext::new(members.len() * Graph::overhead(capacity, false), true).ok_or(Status::AllocFailed)?;
        let lanes = members.iter().map(|_| (context.new_graph(capacity, false), 0)).collect();
        let mut program = Program {
            uid: graph.uid(),
            phases: Vec::new(),
            lanes,
            _context: context,
            arena: TensorArena::default(),
            shards: Vec::new(),
        };
        for (node, shards) in nodes {
            for (&(lane, _), &shard) in program.lanes.iter().zip(&shards.tensors) {
                lane.push_node(shard);
                graph.use_count(node).into_iter().for_each(|count| lane.set_use_count(shard, count));
            }
            let has_term = |&device: &usize| shards.tensors[device].has_flag(TensorFlag::Compute);
            let mut givers = (0..members.len()).filter(has_term);
            if let Some(root) = givers.next().filter(|_| shards.is_partial && members.len() > 1) {
                let stretches = program.end_stretches();
                let land = |device| {
                    Some((
                        device,
                        program.add_term(root, shards.tensors[root], scratch.buffer(device, root, members)?)?,
                    ))
                };
                let landings = givers.map(land).collect::<Option<_>>().ok_or_else(|| {
                    log!(Error, "no memory to sum {node} among devices");
                    Status::AllocFailed
                })?;
                let sum = Sum { terms: shards.tensors.clone(), root, landings, additions: program.end_stretch(root) };
                program.phases.try_push((stretches, Some(sum)))?;
            }
            program.shards.try_push(shards)?;
        }
        let last = program.end_stretches();
        program.phases.try_push((last, None))?;
        Ok(program)
    }

    /// Appends a node that adds a new tensor in `buffer` to `total`, and gives that tensor.
    fn add_term(&mut self, device: usize, total: Tensor, buffer: Buffer) -> Option<Tensor> {
        let (landing, addition) = (self.arena.with_layout_of(total).ok()?, self.arena.with_layout_of(total).ok()?);
        buffer.place(landing, 0).ok()?;
        addition.set_raw_op(Op::Add.into_c());
        addition.set_flag(TensorFlag::Compute);
        addition.set_source(0, Some(total));
        addition.set_source(1, Some(landing));
        addition.set_view_source(Some(total));
        addition.init_view().ok()?;
        self.lanes[device].0.push_node(addition);
        Some(landing)
    }

    fn end_stretch(&mut self, device: usize) -> Stretch {
        let (graph, start) = &mut self.lanes[device];
        let view = graph.view(std::mem::replace(start, graph.node_count())..graph.node_count());
        let stretch = Stretch(view.into());
        stretch.graph().renew_uid();
        stretch
    }

    fn end_stretches(&mut self) -> PerDevice<Stretch> {
        (0..self.lanes.len()).map(|device| self.end_stretch(device)).collect()
    }

    pub fn is_for(&self, graph: Graph) -> bool {
        self.uid != 0 && self.uid == graph.uid()
    }

    pub fn queue(&self, members: &[Backend], link: Option<&Link>) -> Outcome {
        for (stretches, sum) in &self.phases {
            stretches.iter().zip(members).try_for_each(|(stretch, &member)| stretch.queue(member))?;
            if let Some(sum) = sum.as_ref().filter(|sum| !link.is_some_and(|link| link.sum(&sum.terms))) {
                sum.queue(members)?;
            }
        }
        Ok(())
    }
}
