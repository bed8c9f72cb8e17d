//! Runs a graph on several backends, copying between them what each reads of another's.

mod assign;

use crate::classic::abi::*;
use crate::classic::alloc::{TensorAllocator, allocate_graph};
use crate::classic::backend::{Backend, Buffer, BufferType};
use crate::core::graph::{Graph, OwnedContext, TENSOR_OVERHEAD, Tensor, TensorModel};
use crate::core::report::{fatal, require};
use assign::{Homes, assign};
use std::cell::{Cell, RefCell};
use std::ops::Range;

pub struct Scheduler {
    members: Vec<Member>,
    homes: RefCell<Homes>,
    /// Whether the allocators and the homes are those of a graph that has run.
    is_used: Cell<bool>,
    pub split_count: Cell<usize>,
    pub observer: Cell<Hook<ggml_backend_sched_eval_callback>>,
}

struct Member {
    backend: Backend,
    kind: BufferType,
    allocator: TensorAllocator,
}

impl Drop for Member {
    fn drop(&mut self) {
        // SAFETY: the scheduler owns its allocators.
        unsafe { self.allocator.free() }
    }
}

/// Nodes that one backend runs in a row.
struct Split {
    home: usize,
    nodes: Range<usize>,
    /// Each is a copy of its first source.
    inputs: Vec<Tensor>,
}

/// A graph whose nodes read copies, until this is dropped.
struct Division {
    splits: Vec<Split>,
    rewired: Vec<(Tensor, usize, Tensor)>,
    _copies: OwnedContext,
}

impl Drop for Division {
    fn drop(&mut self) {
        self.rewired.iter().for_each(|&(node, slot, source)| node.set_source(slot, Some(source)));
    }
}

object!(Sched(ggml_backend_sched) holds Scheduler);

impl Sched {
    pub fn new(backends: impl Iterator<Item = (Backend, BufferType)>) -> Option<Sched> {
        let member = |(backend, kind)| Some(Member { backend, kind, allocator: TensorAllocator::measuring_for(kind)? });
        let members: Vec<_> = backends.map(member).collect::<Option<_>>()?;
        require!(!members.is_empty(), "a scheduler needs a backend");
        let (homes, is_used, split_count, observer) = Default::default();
        Sched::boxed(Scheduler { members, homes, is_used, split_count, observer })
    }

    fn place_of(self, backend: Backend) -> usize {
        let place = self.members.iter().position(|member| member.backend == backend);
        place.unwrap_or_else(|| fatal!("the scheduler does not have backend {backend}"))
    }

    pub fn allocator_of(self, backend: Backend) -> TensorAllocator {
        self.members[self.place_of(backend)].allocator
    }

    pub fn set_home(self, tensor: Tensor, backend: Backend) {
        self.homes.borrow_mut().insert(tensor, self.place_of(backend));
    }

    pub fn home(self, tensor: Tensor) -> Option<Backend> {
        Some(self.members[*self.homes.borrow().get(&tensor)?].backend)
    }

    pub fn reset(self) {
        self.members.iter().for_each(|member| member.allocator.reset());
        self.homes.borrow_mut().clear();
        self.is_used.set(false);
    }

    /// Gives each backend the memory that `graph` needs.
    pub fn reserve(self, graph: Graph) -> Outcome {
        require!(self.members[0].allocator.is_measuring(), "a scheduler is measured once");
        drop(self.allocate(graph)?);
        self.members.iter().try_for_each(|member| member.allocator.settle(member.kind))?;
        self.reset();
        Ok(())
    }

    pub fn compute(self, graph: Graph) -> Outcome {
        require!(!self.members[0].allocator.is_measuring(), "a scheduler needs ggml_backend_sched_init_measure first");
        if self.is_used.get() {
            self.reset();
        }
        for split in &self.allocate(graph)?.splits {
            split.inputs.iter().try_for_each(|copy| copy.copy_from(copy.source(0).unwrap_or(*copy)))?;
            if !self.run(self.members[split.home].backend, graph, split.nodes.clone())? {
                break;
            }
        }
        // The releases that have no function for it reset by themselves.
        if !LAST_INTERFACE {
            self.reset();
        }
        Ok(())
    }

    /// Gives whether to go on.
    fn run(self, backend: Backend, graph: Graph, mut nodes: Range<usize>) -> Result<bool, Status> {
        let observe = |index, ask| {
            let (Some(callback), data) = self.observer.get().parts() else { return false };
            // SAFETY: C gave us the callback with its data.
            unsafe { callback(graph.node(index).as_ptr(), ask, data) }
        };
        while !nodes.is_empty() {
            let wanted = nodes.clone().find(|&index| observe(index, true));
            let end = wanted.map_or(nodes.end, |index| index + 1);
            backend.compute_nodes(graph, nodes.start..end)?;
            backend.synchronize();
            if wanted.is_some_and(|index| !observe(index, false)) {
                return Ok(false);
            }
            nodes.start = end;
        }
        Ok(true)
    }

    fn home_of(self, buffer: Buffer) -> usize {
        let suits = |member: &Member| buffer.kind().map_or(member.backend.is_cpu(), |kind| kind.suits(member.backend));
        let own = self.members.iter().position(|member| member.allocator.buffer() == buffer);
        own.or_else(|| self.members.iter().position(suits))
            .unwrap_or_else(|| fatal!("no backend can use a tensor's buffer"))
    }

    fn allocate(self, graph: Graph) -> Result<Division, Status> {
        self.is_used.set(true);
        let mut homes = self.homes.take();
        assign(&mut homes, graph, self.members.len(), |buffer| self.home_of(buffer));
        let division = self.divide(graph, &mut homes)?;
        if division.splits.iter().any(|split| !split.inputs.is_empty()) {
            // The allocators have forgotten that memory, and would put the copies on top of it.
            let is_forgotten =
                |node: Tensor, own: TensorAllocator| node.buffer() == Some(own.buffer()) && !own.holds(node);
            for node in graph.nodes().filter(|node| node.is_computed() && !node.is_view()) {
                require!(
                    !self.members.iter().any(|member| is_forgotten(node, member.allocator)),
                    "{node} has its memory from before the scheduler was reset: build the graph from new tensors"
                );
            }
        }
        self.split_count.set(division.splits.len());
        let steps = |split: &Split| {
            split.inputs.clone().into_iter().chain(split.nodes.clone().map(move |index| graph.node(index)))
        };
        let nodes = Vec::from_iter(division.splits.iter().flat_map(steps));
        let home = |tensor| homes.get(&tensor).copied().unwrap_or(self.members.len() - 1);
        allocate_graph(&nodes, &[], |tensor| self.members[home(tensor)].allocator);
        self.homes.replace(homes);
        Ok(division)
    }

    fn divide(self, graph: Graph, homes: &mut Homes) -> Result<Division, Status> {
        let is_foreign =
            |homes: &Homes, node: Tensor, source: Tensor| !node.op().is_view_op() && homes[&source] != homes[&node];
        let crossings: usize =
            graph.nodes().map(|node| node.sources().filter(|&x| is_foreign(homes, node, x)).count()).sum();
        let copies = OwnedContext::new(crossings * TENSOR_OVERHEAD, true).ok_or(Status::AllocFailed)?;
        let (mut splits, mut rewired) = (Vec::<Split>::new(), Vec::new());
        for (index, node) in graph.nodes().enumerate().filter(|(_, node)| !node.op().is_view_op()) {
            let home = homes[&node];
            if splits.last().is_none_or(|split| split.home != home) {
                let start = splits.last_mut().map_or(0, |split| {
                    split.nodes.end = index;
                    index
                });
                splits.push(Split { home, nodes: start..graph.node_count(), inputs: Vec::new() });
            }
            let Some(Split { inputs, .. }) = splits.last_mut() else { continue };
            for (slot, source) in node.source_slots().into_iter().enumerate() {
                let Some(source) = source.filter(|&source| is_foreign(homes, node, source)) else { continue };
                let copy = inputs.iter().copied().find(|copy| copy.source(0) == Some(source)).unwrap_or_else(|| {
                    let copy = copies.new_tensor_like(source);
                    copy.set_strides(source.strides());
                    copy.set_name(&[self.members[home].backend.name().to_bytes(), b"#", source.name().as_bytes()]);
                    // This keeps the original's memory until it has been copied.
                    copy.set_source(0, Some(source));
                    inputs.push(copy);
                    copy
                });
                homes.insert(copy, home);
                node.set_source(slot, Some(copy));
                rewired.push((node, slot, source));
            }
        }
        if splits.is_empty() {
            splits.push(Split { home: self.members.len() - 1, nodes: 0..graph.node_count(), inputs: Vec::new() });
        }
        Ok(Division { splits, rewired, _copies: copies })
    }
}
