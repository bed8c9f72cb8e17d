//! Walks a graph's steps, giving each tensor a block and taking it back after the tensor's last reader.

use super::plan::{Block, Plan, Slot, SlotId, can_overwrite, needs_memory};
use super::pool::Pool;
use crate::core::graph::Tensor;
use crate::core::report::log;
use crate::current::abi::{Outcome, Status};
use rggml_fallible::{Allocated, try_vec};
use std::iter;

/// What still needs a tensor.
#[derive(Clone, Copy, Default)]
struct Demand {
    readers: u32,
    views: u32,
    /// It has a block, and has neither given it back nor passed it on.
    holds_block: bool,
}

struct Planner<'a> {
    slots: &'a mut [Slot],
    tensors: &'a [Option<Tensor>],
    demands: Vec<Demand>,
    pools: &'a mut [Pool],
}

/// Fills in the blocks of a plan that was just described.
pub fn assign_blocks(plan: &mut Plan, pools: &mut [Pool]) -> Outcome {
    pools.iter_mut().for_each(|pool| pool.space.clear());
    let demands = count_demands(plan)?;
    let (leaf_pools, step_pools) = plan.wanted.split_at(plan.leafs.len());
    let steps = || {
        let mut rest = plan.operands.as_slice();
        plan.steps.iter().zip(step_pools).map(move |(step, &pool)| {
            let operands;
            (operands, rest) = rest.split_at(step.operand_count);
            (operands, step.result, pool)
        })
    };
    let mut planner = Planner { slots: &mut plan.slots, tensors: &plan.tensors, demands, pools };

    // The caller fills leaves and inputs before the first step, so nothing may use their memory earlier.
    for (&leaf, &pool) in plan.leafs.iter().zip(leaf_pools) {
        planner.provide(leaf, pool, &[])?;
    }
    for (operands, result, pool) in steps() {
        for &id in result.iter().chain(operands) {
            if planner.slots[id as usize].role.is_input {
                planner.provide(id, pool, &[])?;
            }
        }
    }
    for (operands, result, pool) in steps() {
        operands.iter().try_for_each(|&operand| planner.provide(operand, pool, &[]))?;
        if let Some(result) = result {
            planner.provide(result, pool, operands)?;
        }
        operands.iter().try_for_each(|&operand| planner.finish_reading(operand))?;
    }
    Ok(())
}

fn count_demands(plan: &Plan) -> Allocated<Vec<Demand>> {
    let mut demands = try_vec(iter::repeat_n(Demand::default(), plan.slots.len()))?;
    for &operand in &plan.operands {
        demands[operand as usize].readers += 1;
    }
    for (id, slot) in plan.slots.iter().enumerate() {
        if let Some(owner) = slot.owner.filter(|_| slot.role.is_computed_view || demands[id].readers > 0) {
            demands[owner as usize].views += 1;
        }
    }
    Ok(demands)
}

impl Planner<'_> {
    /// Gives a slot a block if it needs one: that of one of its `operands`, or else a new one.
    fn provide(&mut self, id: SlotId, pool: usize, operands: &[SlotId]) -> Outcome {
        let is_open = |&tensor: &Tensor| self.slots[id as usize].block.is_none() && needs_memory(tensor);
        let Some(tensor) = self.tensors[id as usize].filter(is_open) else { return Ok(()) };
        let block = match operands.iter().find_map(|&operand| self.heritage(tensor, operand)) {
            Some((operand, block, size)) => {
                self.demands[operand as usize].holds_block = false;
                self.pools[block.pool].space.release(block.address, block.size, size)?;
                Block { size, overwrites: Some(operand), ..block }
            }
            None => self.new_block(tensor, pool)?,
        };
        self.slots[id as usize].block = Some(block);
        self.demands[id as usize].holds_block = true;
        Ok(())
    }

    fn new_block(&mut self, tensor: Tensor, pool: usize) -> Result<Block, Status> {
        let Pool { kind, ref mut space, .. } = self.pools[pool];
        let size = kind.size_of(tensor);
        let Some(address) = space.take(size)? else {
            log!(Error, "no {kind} buffer could hold a graph with {tensor}");
            return Err(Status::AllocFailed);
        };
        Ok(Block { pool, kind, address, size, overwrites: None })
    }

    /// An operand that nothing else will read, its block, and how much of that `node` needs.
    fn heritage(&self, node: Tensor, operand: SlotId) -> Option<(SlotId, Block, usize)> {
        let (slot, demand) = (&self.slots[operand as usize], self.demands[operand as usize]);
        let is_spent = demand.holds_block && demand.readers == 1 && demand.views == 0 && !slot.role.is_output;
        if !is_spent || !can_overwrite(node, self.tensors[operand as usize]?) {
            return None;
        }
        let block = slot.block?;
        let size = block.kind.size_of(node);
        (size <= block.size).then_some((operand, block, size))
    }

    fn finish_reading(&mut self, id: SlotId) -> Allocated {
        self.demands[id as usize].readers -= 1;
        self.release_if_unused(id as usize)
    }

    fn release_if_unused(&mut self, id: usize) -> Allocated {
        let (slot, demand) = (&self.slots[id], &mut self.demands[id]);
        if demand.readers > 0 || demand.views > 0 || slot.role.is_output {
            return Ok(());
        }
        if let Some(owner) = slot.owner {
            let views = &mut self.demands[owner as usize].views;
            *views = views.saturating_sub(1);
            self.release_if_unused(owner as usize)?;
        } else if let Some(block) = slot.block.filter(|_| demand.holds_block) {
            demand.holds_block = false;
            self.pools[block.pool].space.release(block.address, block.size, 0)?;
        }
        Ok(())
    }
}
