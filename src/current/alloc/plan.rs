//! Where each tensor of a graph goes, in a form that serves later graphs of the same structure.
//!
//! Callers reserve for their largest graph and then allocate smaller ones. Keeping the large graph's addresses
//! means that the buffers never grow, and that backends which record addresses can replay their work.

use super::Listing;
use super::space::Address;
use crate::core::graph::{Tensor, TensorModel};
use crate::current::abi::{Op, TensorFlag};
use crate::current::buffer::BufferType;
use rggml_fallible::{Allocated, TryMap, TryVec};
use rustc_hash::FxHashMap;

/// An index into [`Plan::slots`].
pub type SlotId = u32;

/// Memory that the plan gives to a tensor.
#[derive(Clone, Copy)]
pub struct Block {
    pub pool: usize,
    pub kind: BufferType,
    pub address: Address,
    pub size: usize,
    /// The operand whose memory this was.
    pub overwrites: Option<SlotId>,
}

/// What decides how long a tensor lives, besides who reads it.
#[derive(Clone, Copy, PartialEq)]
pub struct Role {
    pub is_input: bool,
    pub is_output: bool,
    /// A view that an op made may be a result, so its owner lives on even if nothing reads it.
    pub is_computed_view: bool,
}

impl Role {
    fn of(tensor: Tensor) -> Role {
        Role {
            is_input: tensor.has_flag(TensorFlag::Input),
            is_output: tensor.has_flag(TensorFlag::Output),
            is_computed_view: tensor.is_view() && tensor.op() != Op::None,
        }
    }
}

/// One tensor of the graph. A slot comes after its owner's and its operands'.
pub struct Slot {
    pub role: Role,
    /// For a view, the tensor that has the data.
    pub owner: Option<SlotId>,
    pub block: Option<Block>,
}

impl Slot {
    /// Whether it has its memory from the first step to the last.
    fn is_pinned(&self) -> bool {
        self.role.is_input && self.role.is_output && self.block.is_some_and(|block| block.overwrites.is_none())
    }
}

pub struct Step {
    pub operand_count: usize,
    pub result: Option<SlotId>,
}

#[derive(Default)]
pub struct Plan {
    pub slots: Vec<Slot>,
    pub leafs: Vec<SlotId>,
    pub steps: Vec<Step>,
    /// The operands of every step, in order.
    pub operands: Vec<SlotId>,
    /// The pool that was asked for, for each leaf and then each step.
    pub wanted: Vec<usize>,
    /// Every tensor has its block, and the buffers were grown to hold them.
    pub is_ready: bool,
    /// It is for the caller's largest graph, and outlives the plans for others.
    pub is_reservation: bool,
    /// Each slot's tensor, in the graph that was last described or bound. It has no gaps once that has succeeded.
    pub tensors: Vec<Option<Tensor>>,
    ids: FxHashMap<Tensor, SlotId>,
    pinned: Vec<Tensor>,
}

pub fn needs_memory(tensor: Tensor) -> bool {
    tensor.data().is_null() && tensor.buffer().is_none() && !tensor.is_view()
}

/// Whether `node` may be computed in the memory of `operand`.
pub fn can_overwrite(node: Tensor, operand: Tensor) -> bool {
    node.op().can_inplace() && node.same_layout(operand)
}

impl Plan {
    /// Starts afresh with the structure of `listing`, and no blocks.
    pub fn describe(&mut self, listing: &Listing) -> Allocated {
        self.slots.clear();
        self.leafs.clear();
        self.steps.clear();
        self.operands.clear();
        self.tensors.clear();
        self.ids.clear();
        for leaf in &listing.leafs {
            let id = self.slot_for(leaf.tensor)?;
            self.leafs.try_push(id)?;
        }
        for entry in &listing.steps {
            let before = self.operands.len();
            for operand in entry.operands() {
                let id = self.slot_for(operand)?;
                self.operands.try_push(id)?;
            }
            let result = entry.result().map(|tensor| self.slot_for(tensor)).transpose()?;
            self.steps.try_push(Step { operand_count: self.operands.len() - before, result })?;
        }
        // So that binding needs no memory.
        self.pinned.clear();
        Ok(self.pinned.try_reserve(self.slots.iter().filter(|slot| slot.role.is_input).count())?)
    }

    fn slot_for(&mut self, tensor: Tensor) -> Allocated<SlotId> {
        if let Some(&id) = self.ids.get(&tensor) {
            return Ok(id);
        }
        let owner = tensor.view_source().map(|owner| self.slot_for(owner)).transpose()?;
        let id = self.slots.len() as SlotId;
        self.slots.try_push(Slot { role: Role::of(tensor), owner, block: None })?;
        self.tensors.try_push(Some(tensor))?;
        self.ids.try_put(tensor, id)?;
        Ok(id)
    }

    /// Matches another graph's tensors to the slots. False unless every lifetime is the same and every tensor fits.
    pub fn bind(&mut self, listing: &Listing) -> bool {
        if listing.counts() != (self.leafs.len(), self.steps.len()) {
            return false;
        }
        self.tensors.fill(None);
        self.pinned.clear();
        let mut binder = Binder { slots: &self.slots, tensors: &mut self.tensors, pinned: &mut self.pinned };
        if !self.leafs.iter().zip(&listing.leafs).all(|(&id, leaf)| binder.bind(id, leaf.tensor)) {
            return false;
        }
        let mut operands = self.operands.iter();
        self.steps.iter().zip(&listing.steps).all(|(step, entry)| {
            let mut ids = operands.by_ref().take(step.operand_count);
            entry.operands().all(|operand| ids.next().is_some_and(|&id| binder.bind(id, operand)))
                && ids.next().is_none()
                && binder.bind_both_or_neither(step.result, entry.result())
        })
    }
}

struct Binder<'a> {
    slots: &'a [Slot],
    tensors: &'a mut [Option<Tensor>],
    pinned: &'a mut Vec<Tensor>,
}

impl Binder<'_> {
    #[inline]
    fn bind(&mut self, id: SlotId, tensor: Tensor) -> bool {
        match self.tensors[id as usize] {
            // Pinned tensors can stand in for each other, as a pipeline's copies of an input do in turn.
            Some(bound) => bound == tensor || self.slots[id as usize].is_pinned() && self.pinned.contains(&tensor),
            None => self.bind_new(id, tensor),
        }
    }

    fn bind_new(&mut self, id: SlotId, tensor: Tensor) -> bool {
        let slot = &self.slots[id as usize];
        self.tensors[id as usize] = Some(tensor);
        if slot.is_pinned() {
            self.pinned.push(tensor);
        }
        let fits = |block: Block| {
            let overwritten = block.overwrites.and_then(|operand| self.tensors[operand as usize]);
            block.kind.size_of(tensor) <= block.size && overwritten.is_none_or(|operand| can_overwrite(tensor, operand))
        };
        slot.role == Role::of(tensor)
            && (!needs_memory(tensor) || slot.block.is_some_and(fits))
            && self.bind_both_or_neither(slot.owner, tensor.view_source())
    }

    fn bind_both_or_neither(&mut self, id: Option<SlotId>, tensor: Option<Tensor>) -> bool {
        match (id, tensor) {
            (Some(id), Some(tensor)) => self.bind(id, tensor),
            (None, None) => true,
            _ => false,
        }
    }
}
