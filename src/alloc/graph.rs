//! The graph allocator: a plan, and the buffers that it is carried out in.

use super::plan::{Plan, needs_memory};
use super::{Listing, planner};
use crate::abi::{BufferUsage, Status};
use crate::buffer::{BufferType, OwnedBuffer};
use crate::foreign::Outcome;
use crate::graph::Tensor;
use crate::report::{fatal, log};
use crate::space::Space;
use rggml_fallible::{Allocated, TryVec, try_vec};

/// Allocates graphs, sharing memory among tensors that are not live at the same time.
#[allow(non_camel_case_types)]
pub struct ggml_gallocr {
    pools: Vec<Pool>,
    /// The pool of each of the caller's buffer types. Equal types share one.
    pool_of: Vec<usize>,
    plan: Plan,
    /// The pool that was asked for, for each leaf and step of the plan.
    wanted: Vec<usize>,
    /// The plan is whole, and the buffers hold it.
    is_reserved: bool,
}

#[allow(non_camel_case_types)]
pub type ggml_gallocr_t = *mut ggml_gallocr;

pub use ggml_gallocr as GraphAllocator;

/// The memory of one buffer type.
pub(super) struct Pool {
    pub kind: BufferType,
    pub space: Space,
    /// One for each chunk of the space, with its base.
    buffers: Vec<(OwnedBuffer, *mut u8)>,
}

impl Pool {
    /// Replaces the buffers unless they hold the space already.
    fn grow(&mut self) -> Outcome {
        let held = |chunk: usize| self.buffers.get(chunk).map(|(buffer, _)| buffer.size());
        if self.space.chunk_sizes().enumerate().all(|(chunk, size)| held(chunk) >= Some(size)) {
            return Ok(());
        }
        // Free first: there may not be room for both.
        self.buffers.clear();
        let mut buffers = Vec::new();
        for size in self.space.chunk_sizes() {
            let Some(buffer) = OwnedBuffer::allocate(self.kind, size) else {
                log!(Error, "cannot allocate {} bytes of {} memory for a graph", self.space.total_size(), self.kind);
                return Err(Status::AllocFailed);
            };
            buffer.set_usage(BufferUsage::Compute);
            let base = buffer.base();
            buffers.try_push((buffer, base))?;
        }
        self.buffers = buffers;
        Ok(())
    }
}

impl GraphAllocator {
    pub fn new(kinds: impl Iterator<Item = BufferType>) -> Allocated<GraphAllocator> {
        let (mut pools, mut pool_of) = (Vec::<Pool>::new(), Vec::new());
        for kind in kinds {
            let index = pools.iter().position(|pool| pool.kind == kind).unwrap_or(pools.len());
            if index == pools.len() {
                pools.try_push(Pool {
                    kind,
                    space: Space::new(kind.alignment(), kind.max_size()),
                    buffers: Vec::new(),
                })?;
            }
            pool_of.try_push(index)?;
        }
        Ok(GraphAllocator { pools, pool_of, plan: Plan::default(), wanted: Vec::new(), is_reserved: false })
    }

    pub fn buffer_count(&self) -> usize {
        self.pool_of.len()
    }

    fn pool_index(&self, buffer: usize) -> usize {
        let pool = self.pool_of.get(buffer);
        *pool.unwrap_or_else(|| {
            fatal!("a graph allocator of {} buffers has no buffer {}", self.buffer_count(), buffer as isize)
        })
    }

    /// The bytes that are allocated. Where types are equal, the first counts them all.
    pub fn buffer_size(&self, buffer: usize) -> usize {
        let pool = self.pool_index(buffer);
        match self.pool_of[..buffer].contains(&pool) {
            true => 0,
            false => self.pools[pool].buffers.iter().map(|(buffer, _)| buffer.size()).sum(),
        }
    }

    fn make_plan(&mut self, listing: &Listing) -> Outcome {
        self.is_reserved = false;
        self.wanted = try_vec(listing.entries().map(|entry| self.pool_index(entry.buffer)))?;
        self.plan.describe(listing)?;
        planner::assign_blocks(&mut self.plan, &self.wanted, &mut self.pools)
    }

    /// The bytes that each buffer would need. They are `usize::MAX` if there is no listing, or it cannot be planned.
    pub fn measure(&mut self, listing: Option<&Listing>) -> impl Iterator<Item = usize> {
        let is_planned = listing.is_some_and(|listing| self.make_plan(listing).is_ok());
        let pools = &self.pools;
        self.pool_of.iter().map(move |&pool| if is_planned { pools[pool].space.total_size() } else { usize::MAX })
    }

    /// Plans for `listing` and grows the buffers to suit, without changing a tensor.
    pub fn reserve(&mut self, listing: &Listing) -> Outcome {
        self.make_plan(listing)?;
        self.pools.iter_mut().try_for_each(Pool::grow)?;
        self.is_reserved = true;
        Ok(())
    }

    /// Whether `listing` asks for the same buffer types as the plan was made for.
    pub fn has_same_buffers(&self, listing: &Listing) -> bool {
        listing.entries().map(|entry| self.pool_index(entry.buffer)).eq(self.wanted.iter().copied())
    }

    /// Whether the reserved plan serves `listing` too.
    pub fn bind(&mut self, listing: &Listing) -> bool {
        self.is_reserved && self.plan.bind(listing)
    }

    /// Points the tensors at their memory, after `reserve` or `bind` has succeeded for them.
    pub fn place(&self) -> Outcome {
        self.pools.iter().flat_map(|pool| &pool.buffers).for_each(|(buffer, _)| buffer.reset());
        for (slot, &tensor) in self.plan.slots.iter().zip(self.plan.tensors.iter().flatten()) {
            let placed = match slot.block {
                Some(block) if needs_memory(tensor) => {
                    let (buffer, base) = &self.pools[block.pool].buffers[block.address.chunk];
                    buffer.attach(tensor, base.wrapping_add(block.address.offset))
                }
                _ if tensor.is_pending_view() => tensor.init_view(),
                _ => Ok(()),
            };
            placed.inspect_err(|_| {
                log!(Error, "a backend could not initialise {tensor}");
                tensor.detach();
                self.withdraw();
            })?;
        }
        Ok(())
    }

    /// Takes the graph out of the buffers. A second try would take placed tensors for the caller's, and plan over them.
    fn withdraw(&self) {
        let buffers = || self.pools.iter().flat_map(|pool| &pool.buffers);
        let is_placed = |tensor: &Tensor| buffers().any(|(buffer, _)| tensor.buffer() == Some(**buffer));
        self.plan.tensors.iter().flatten().copied().filter(is_placed).for_each(Tensor::detach);
    }

    /// Allocates a graph, reserving again if that is needed and there is no choice of buffer.
    pub fn allocate(&mut self, listing: &Listing) -> Outcome {
        if !self.bind(listing) {
            if self.buffer_count() > 1 {
                log!(Debug, "a graph allocator with several buffers must be reserved for each new graph");
                return Err(Status::Failed);
            }
            self.reserve(listing)?;
        }
        self.place()
    }
}
