//! The graph allocator: two plans, and the buffers that they are carried out in.

use super::plan::{Plan, needs_memory};
use super::pool::Pool;
use super::{Listing, planner};
use crate::core::graph::Tensor;
use crate::core::report::{fatal, log};
use crate::current::abi::{BufferUsage, Outcome, Status};
use crate::current::buffer::{Buffer, BufferType};
use rggml_fallible::{Allocated, TryVec, try_vec};
use std::mem;

/// Allocates graphs, sharing memory among tensors that are not live at the same time.
#[allow(non_camel_case_types)]
pub struct ggml_gallocr {
    pools: Vec<Pool>,
    /// The pool of each of the caller's buffer types. Equal types share one.
    pool_of: Vec<usize>,
    /// The plan of the last graph.
    plan: Plan,
    /// The reservation, while a graph that it does not fit has its turn, and otherwise that graph's plan.
    other_plan: Plan,
}

#[allow(non_camel_case_types)]
pub type ggml_gallocr_t = *mut ggml_gallocr;

pub use ggml_gallocr as GraphAllocator;

/// Which plan serves a graph.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// That of the last graph, so tensors in the same role have the same addresses.
    Current,
    Other,
    Neither,
}

impl GraphAllocator {
    pub fn new(kinds: impl Iterator<Item = BufferType>) -> Allocated<GraphAllocator> {
        let (mut pools, mut pool_of) = (Vec::<Pool>::new(), Vec::new());
        for kind in kinds {
            let index = pools.iter().position(|pool| pool.kind == kind).unwrap_or(pools.len());
            if index == pools.len() {
                pools.try_push(Pool::new(kind))?;
            }
            pool_of.try_push(index)?;
        }
        Ok(GraphAllocator { pools, pool_of, plan: Plan::default(), other_plan: Plan::default() })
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
            false => self.pools[pool].buffers().map(Buffer::size).sum(),
        }
    }

    /// Plans for `listing`, and keeps the reservation. The new plan is ready after [`Self::grow`].
    pub fn make_plan(&mut self, listing: &Listing) -> Outcome {
        if self.plan.is_reservation {
            mem::swap(&mut self.plan, &mut self.other_plan);
        }
        self.plan.is_ready = false;
        self.plan.wanted = try_vec(listing.entries().map(|entry| self.pool_index(entry.buffer)))?;
        self.plan.describe(listing)?;
        planner::assign_blocks(&mut self.plan, &mut self.pools)
    }

    /// Whether the buffers hold the plan. Growing for one plan can shrink a chunk that the other needs.
    pub fn has_room(&self) -> bool {
        self.plan.slots.iter().filter_map(|slot| slot.block).all(|block| self.pools[block.pool].holds(block))
    }

    /// Grows the buffers to hold the plan that was just made.
    pub fn grow(&mut self) -> Outcome {
        self.pools.iter_mut().try_for_each(Pool::grow)?;
        self.plan.is_ready = true;
        // Callers that never reserve allocate their largest graph first.
        self.plan.is_reservation = !self.other_plan.is_reservation;
        Ok(())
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
        self.grow()?;
        (self.other_plan.is_ready, self.other_plan.is_reservation, self.plan.is_reservation) = (false, false, true);
        Ok(())
    }

    /// Whether `listing` asks for the same buffer types as the plan was made for.
    pub fn has_same_buffers(&self, listing: &Listing) -> bool {
        listing.entries().map(|entry| self.pool_index(entry.buffer)).eq(self.plan.wanted.iter().copied())
    }

    /// Finds a plan that serves `listing` and passes the test `suits`, and makes it the current one.
    fn bind(&mut self, listing: &Listing, suits: &dyn Fn(&Self) -> bool) -> Fit {
        for fit in [Fit::Current, Fit::Other] {
            let is_whole = self.plan.is_ready && (fit == Fit::Current || self.has_room());
            if is_whole && suits(self) && self.plan.bind(listing) {
                return fit;
            }
            mem::swap(&mut self.plan, &mut self.other_plan);
        }
        Fit::Neither
    }

    /// Finds a plan that serves `listing`, with each tensor in the buffer type that it asks for.
    pub fn bind_in_same_buffers(&mut self, listing: &Listing) -> Fit {
        self.bind(listing, &|allocator| allocator.has_same_buffers(listing))
    }

    /// Points the tensors at their memory, after a plan was made and grown for them, or bound.
    pub fn place(&self) -> Outcome {
        self.pools.iter().flat_map(Pool::buffers).for_each(Buffer::reset);
        for (slot, &tensor) in self.plan.slots.iter().zip(self.plan.tensors.iter().flatten()) {
            let placed = match slot.block {
                // SAFETY: the plan was made or bound for these tensors, and the pools were grown for it.
                Some(block) if needs_memory(tensor) => unsafe { self.pools[block.pool].attach(tensor, block.address) },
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
        self.plan.tensors.iter().flatten().copied().filter(|&tensor| self.has_placed(tensor)).for_each(Tensor::detach);
    }

    /// Whether `tensor` has its memory from this allocator, for whichever graph.
    pub fn has_placed(&self, tensor: Tensor) -> bool {
        let mut buffers = self.pools.iter().flat_map(Pool::buffers);
        buffers.any(|buffer| tensor.buffer() == Some(buffer)) || self.has_freed(tensor)
    }

    /// Whether `tensor` lay in a buffer that has since been replaced.
    pub fn has_freed(&self, tensor: Tensor) -> bool {
        let buffer = tensor.buffer().filter(|buffer| buffer.usage() == BufferUsage::Compute);
        buffer.is_some_and(|buffer| self.pools.iter().any(|pool| pool.has_outgrown(buffer)))
    }

    /// Allocates a graph, reserving again if that is needed and there is no choice of buffer.
    pub fn allocate(&mut self, listing: &Listing) -> Outcome {
        if self.bind(listing, &|_| true) == Fit::Neither {
            if self.buffer_count() > 1 {
                log!(Debug, "a graph allocator with several buffers must be reserved for each new graph");
                return Err(Status::Failed);
            }
            self.make_plan(listing)?;
            self.grow()?;
        }
        self.place()
    }
}
