//! The scheduler, which shares a graph among backends.
//!
//! A graph goes through `assign` (a backend for each tensor), `split` (runs of nodes on one backend, and the copies
//! between them), the graph allocator, and `run`.

mod assign;
mod experts;
mod requests;
mod run;
mod split;
mod stand_ins;
mod trace;

use super::{Backend, Device, Event};
use crate::core::graph::{Graph, Tensor};
use crate::core::report::{fatal, require};
use crate::current::abi::*;
use crate::current::alloc::{Fit, GraphAllocator, Listing, needs_memory};
use crate::current::buffer::BufferType;
use assign::Assignment;
use rggml_fallible::{Allocated, try_vec};
use rggml_macros::renamed;
use split::Splits;
use std::cell::{Cell, Ref, RefCell, RefMut};
use std::env;

/// How many graphs can be in flight in a pipeline.
const PIPELINE_DEPTH: usize = GGML_SCHED_MAX_COPIES;

/// One of the scheduler's backends. They are in order of preference, and the last is the CPU.
struct Lane {
    backend: Backend,
    device: Device,
    kind: BufferType,
    /// For each stage of the pipeline, the end of the last work that used that stage's copies.
    events: [Option<Event>; PIPELINE_DEPTH],
}

impl Drop for Lane {
    fn drop(&mut self) {
        for event in self.events.into_iter().flatten() {
            // SAFETY: the lane owns its events.
            unsafe { event.free() }
        }
    }
}

#[derive(Default)]
pub struct Hooks {
    pub observer: Cell<Hook<ggml_backend_sched_eval_callback>>,
    pub weight_copier: Cell<Hook<ggml_backend_sched_copy_callback>>,
    pub on_growth: Cell<Hook<ggml_backend_sched_realloc_callback>>,
}

/// All that belongs to the current graph. It is kept for its capacity.
#[derive(Default)]
struct Schedule {
    assignment: Assignment,
    splits: Splits,
    listing: Listing,
}

impl Schedule {
    fn restore_operands(&self, graph: Graph) {
        // It cannot fail for the graph that was split last.
        let _ = self.splits.stand_ins.restore(graph);
    }
}

/// Shares graphs among backends, allocates them and computes them.
pub struct Scheduler {
    lanes: Vec<Lane>,
    /// The stages of the pipeline, each with its own copy of every input.
    stage_count: usize,
    offloads: bool,
    trace_level: u32,
    realloc_check: u32,
    // An observer may ask the scheduler questions while it computes, so nothing here needs `&mut self`.
    schedule: RefCell<Schedule>,
    allocator: RefCell<GraphAllocator>,
    pub hooks: Hooks,
    stage: Cell<usize>,
    next_stage: Cell<usize>,
    is_allocated: Cell<bool>,
    /// A graph was queued, and nobody has waited for it.
    is_busy: Cell<bool>,
}

object! {
    /// A scheduler that C owns.
    Sched(ggml_backend_sched) holds Scheduler
}

fn level(variable: &str) -> u32 {
    env::var(variable).ok().and_then(|value| value.trim().parse().ok()).unwrap_or(0)
}

fn reentered() -> ! {
    fatal!("a callback used the scheduler that is calling it")
}

fn exclusive<T>(cell: &RefCell<T>) -> RefMut<'_, T> {
    cell.try_borrow_mut().unwrap_or_else(|_| reentered())
}

fn shared<T>(cell: &RefCell<T>) -> Ref<'_, T> {
    cell.try_borrow().unwrap_or_else(|_| reentered())
}

impl Scheduler {
    /// Each backend comes with the memory to compute in, unless it uses its device's.
    pub fn new(
        backends: impl Iterator<Item = (Backend, Option<BufferType>)>,
        is_pipelined: bool,
        offloads: bool,
    ) -> Allocated<Scheduler> {
        let lanes = try_vec(backends.map(|(backend, kind)| {
            let device = backend.device();
            let kind = kind.unwrap_or_else(|| device.buffer_type());
            require!(device.supports_buffer_type(kind), "backend {backend} cannot compute in {kind} memory");
            Lane { backend, device, kind, events: std::array::from_fn(|_| is_pipelined.then(|| device.new_event())?) }
        }))?;
        let ends_with_cpu = lanes.last().is_some_and(|last| last.device.kind() == GGML_BACKEND_DEVICE_TYPE_CPU);
        require!(ends_with_cpu, "a scheduler's last backend must be a CPU");
        Ok(Scheduler {
            allocator: GraphAllocator::new(lanes.iter().map(|lane| lane.kind))?.into(),
            lanes,
            stage_count: if is_pipelined { PIPELINE_DEPTH } else { 1 },
            offloads,
            trace_level: level(renamed!("GGML_SCHED_DEBUG")),
            realloc_check: level(renamed!("GGML_SCHED_DEBUG_REALLOC")),
            schedule: RefCell::default(),
            hooks: Hooks::default(),
            stage: 0.into(),
            next_stage: 0.into(),
            is_allocated: false.into(),
            is_busy: false.into(),
        })
    }

    pub fn backends(&self) -> impl ExactSizeIterator<Item = Backend> {
        self.lanes.iter().map(|lane| lane.backend)
    }

    fn lane_of(&self, backend: Backend) -> usize {
        let lane = self.backends().position(|own| own == backend);
        lane.unwrap_or_else(|| fatal!("backend {backend} does not belong to the scheduler"))
    }

    pub fn buffer_type(&self, backend: Backend) -> BufferType {
        self.lanes[self.lane_of(backend)].kind
    }

    pub fn buffer_size(&self, backend: Backend) -> usize {
        shared(&self.allocator).buffer_size(self.lane_of(backend))
    }

    pub fn stage_count(&self) -> usize {
        self.stage_count
    }

    pub fn split_count(&self) -> usize {
        shared(&self.schedule).splits.list.len()
    }

    /// Overrides the scheduler's choice, until the next reset.
    pub fn assign(&self, tensor: Tensor, backend: Backend) {
        exclusive(&self.schedule).assignment.set(tensor, self.lane_of(backend));
    }

    pub fn backend_of(&self, tensor: Tensor) -> Option<Backend> {
        Some(self.lanes[shared(&self.schedule).assignment.get(tensor)?].backend)
    }

    /// Forgets the current graph.
    pub fn reset(&self) {
        exclusive(&self.schedule).assignment.clear();
        self.is_allocated.set(false);
    }

    fn wait(&self) {
        self.backends().for_each(Backend::synchronize);
        self.is_busy.set(false);
    }

    pub fn synchronize(&self) {
        self.wait();
        // Generating a token at a time then uses the same addresses each time, which lets backends replay their work.
        if !self.is_allocated.get() {
            self.next_stage.set(0);
        }
    }

    /// Assigns and splits `graph`, pointing its nodes at copies of the operands that lie out of their reach.
    ///
    /// If there is no memory, the graph is left as it was.
    pub fn split(&self, graph: Graph) -> Outcome {
        self.reclaim(graph)?;
        self.divide(graph)
    }

    /// Undoes what an earlier allocation did to the tensors of `graph`. Gives whether any had our memory.
    fn reclaim(&self, graph: Graph) -> Result<bool, Status> {
        let restored = shared(&self.schedule).splits.stand_ins.restore(graph);
        restored.inspect_err(|_| self.reset())?;
        let (allocator, tensors) = (shared(&self.allocator), || graph.leafs().chain(graph.nodes()));
        // With nothing new to place, the graph can run where it lies, and keep the inputs that it was given.
        let can_stay = self.lanes.len() == 1 && !tensors().any(|t| needs_memory(t) || allocator.has_freed(t));
        let mut had_memory = false;
        for tensor in tensors().filter(|&tensor| !can_stay && allocator.has_placed(tensor)) {
            tensor.detach();
            had_memory = true;
        }
        Ok(had_memory)
    }

    fn divide(&self, graph: Graph) -> Outcome {
        graph.renew_uid();
        self.make_schedule(graph).inspect_err(|_| self.abandon(graph))?;
        if self.trace_level > 0 {
            trace::log_splits(&shared(&self.schedule), &self.lanes, self.trace_level > 1);
        }
        Ok(())
    }

    fn make_schedule(&self, graph: Graph) -> Allocated {
        let Schedule { assignment, splits, listing } = &mut *exclusive(&self.schedule);
        splits.clear();
        assignment.complete(graph, &self.lanes, self.offloads)?;
        splits.cut(graph, assignment, &self.lanes, self.stage_count, self.stage.get())?;
        splits.optimize(&self.lanes)?;
        splits.list_for_allocation(graph, assignment, listing)
    }

    /// Shows `report` the bytes that [`Self::reserve`] would need for each backend.
    pub fn measure(&self, graph: Graph, report: impl FnOnce(&mut dyn Iterator<Item = usize>)) {
        self.reset();
        self.synchronize();
        let is_split = self.split(graph).is_ok();
        let schedule = shared(&self.schedule);
        report(&mut exclusive(&self.allocator).measure(is_split.then_some(&schedule.listing)));
        if is_split {
            schedule.restore_operands(graph);
        }
    }

    /// Grows the buffers to hold `graph`, and resets.
    pub fn reserve(&self, graph: Graph) -> Outcome {
        self.synchronize();
        self.split(graph)?;
        let reserved = exclusive(&self.allocator).reserve(&shared(&self.schedule).listing);
        self.abandon(graph);
        reserved
    }

    /// Gives the caller its graph back as it was, so that it can be allocated later.
    fn abandon(&self, graph: Graph) {
        shared(&self.schedule).restore_operands(graph);
        self.reset();
    }

    pub fn allocate(&self, graph: Graph) -> Outcome {
        require!(!self.is_allocated.get(), "the scheduler must be reset before it allocates another graph");
        // A graph that comes again keeps its stage, and so the addresses of its inputs.
        if !self.reclaim(graph)? {
            self.stage.set(self.next_stage.get());
            self.next_stage.set((self.stage.get() + 1) % self.stage_count);
        }
        let previous_counts = shared(&self.schedule).listing.counts();
        self.divide(graph)?;
        self.place(graph, previous_counts).inspect_err(|_| self.abandon(graph))?;
        self.is_allocated.set(true);
        Ok(())
    }

    fn place(&self, graph: Graph, previous_counts: (usize, usize)) -> Outcome {
        let listing = &shared(&self.schedule).listing;
        let fit = exclusive(&self.allocator).bind_in_same_buffers(listing);
        if fit == Fit::Neither {
            self.report_misfit(graph, listing, previous_counts);
            exclusive(&self.allocator).make_plan(listing)?;
        }
        // A running graph may be using addresses that another plan gives to other tensors, or a buffer that is to go.
        if fit != Fit::Current && (self.is_busy.get() || !shared(&self.allocator).has_room()) {
            self.wait();
        }
        let allocator = &mut *exclusive(&self.allocator);
        if fit == Fit::Neither {
            allocator.grow()?;
        }
        allocator.place()
    }

    /// Tells the caller's hook, or aborts if the debugging variable asks for that.
    fn report_misfit(&self, graph: Graph, listing: &Listing, previous_counts: (usize, usize)) {
        let has_same_buffers = shared(&self.allocator).has_same_buffers(listing);
        let (leafs, nodes) = listing.counts();
        let is_resized = (leafs, nodes) != previous_counts;
        if let (Some(callback), user_data) = self.hooks.on_growth.get().parts() {
            let sched = std::ptr::from_ref(self).cast_mut().cast();
            // SAFETY: C gave us the callback with its data.
            unsafe { callback(sched, graph.as_ptr(), !has_same_buffers, is_resized, user_data) }
        }
        require!(
            self.realloc_check < if has_same_buffers && !is_resized { 1 } else { 2 },
            "a graph of {nodes} nodes and {leafs} leaves does not fit what was reserved, which {} forbids",
            renamed!("GGML_SCHED_DEBUG_REALLOC")
        );
    }

    /// Queues the allocated graph, or if there is none, allocates and queues `graph`.
    pub fn queue(&self, graph: Graph) -> Outcome {
        if !self.is_allocated.get() {
            self.reset();
            self.allocate(graph).map_err(|_| Status::AllocFailed)?;
        }
        self.is_busy.set(true);
        run::run(&shared(&self.schedule), &self.lanes, self.stage.get(), &self.hooks)
    }

    pub fn compute(&self, graph: Graph) -> Outcome {
        let result = self.queue(graph);
        self.synchronize();
        result
    }
}
