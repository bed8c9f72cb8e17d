//! Queues the splits, each after the copies that it needs.

use super::assign::is_weight;
use super::experts::{self, ExpertCopier};
use super::split::Transfer;
use super::{Hooks, Lane, Schedule};
use crate::core::graph::{Graph, Tensor};
use crate::current::abi::{Hook, Outcome, Status, TensorFlag, ggml_backend_sched_eval_callback};
use crate::current::backend::Backend;
use crate::current::buffer::Buffer;
use std::ops::ControlFlow;

impl Lane {
    /// Blocks until the lane is done with the memory of `stage`.
    fn finish(&self, stage: usize) {
        self.events[stage].map_or_else(|| self.backend.synchronize(), |event| event.synchronize());
    }

    /// Holds the lane's later work back until it is done with the memory of `stage`.
    fn queue_after(&self, stage: usize) {
        self.events[stage].map_or_else(|| self.backend.synchronize(), |event| self.backend.wait(event));
    }
}

pub(super) fn run(schedule: &Schedule, lanes: &[Lane], stage: usize, hooks: &Hooks) -> Outcome {
    let (observer, (copier, copier_data)) = (hooks.observer.get(), hooks.weight_copier.get().parts());
    let home = |tensor: Tensor| lanes[schedule.assignment.lane(tensor)].backend;
    let mut expert_copier = ExpertCopier::default();
    let mut previous = None::<usize>;
    for split in &schedule.splits.list {
        let (lane, graph, transfers) = (&lanes[split.lane], split.graph(), schedule.splits.transfers(split));
        // With no copy to order the two, this split could touch memory that the last one is still using.
        if let Some(previous) = previous.filter(|&previous| previous != split.lane && transfers.is_empty()) {
            lanes[previous].finish(stage);
        }
        // The caller's copier may read the split's other inputs, so its weights go last.
        let copier_of =
            |source: Tensor| copier.filter(|_| is_weight(source) && source.buffer().is_some_and(Buffer::is_host));
        let turn =
            |is_last| transfers.iter().enumerate().filter(move |(_, next)| copier_of(next.source).is_some() == is_last);
        for (index, &transfer @ Transfer { source, copy, .. }) in turn(false).chain(turn(true)) {
            if source.has_flag(TensorFlag::Input) {
                // The caller may overwrite an input as soon as we return.
                lane.finish(stage);
                copy.copy_from(source)?;
                continue;
            }
            lane.queue_after(stage);
            let asked = copier_of(source).map(|callback| {
                // SAFETY: C gave us the callback with its data.
                unsafe { callback(lane.backend.as_ptr(), source.as_ptr(), copy.as_ptr(), graph.as_ptr(), copier_data) }
            });
            if asked == Some(true) {
                continue;
            }
            if let Some(ids) = experts::selector(graph, transfer).filter(|_| asked.is_none()) {
                home(source).synchronize();
                let pending = transfers[index..].iter().find(|later| later.copy == ids);
                let (ids, holder) = pending.map_or((ids, lane.backend), |later| (later.source, home(later.source)));
                expert_copier.copy(transfer, lane.backend, ids, holder)?;
            } else if !lane.backend.try_queue_copy(home(source), source, copy) {
                home(source).synchronize();
                lane.finish(stage);
                copy.copy_from(source)?;
            }
        }
        let flow = observer.compute(lane.backend, graph)?;
        for transfer in transfers.iter().filter(|transfer| transfer.returns) {
            lane.backend.synchronize();
            transfer.source.copy_from(transfer.copy)?;
        }
        if let Some(event) = lane.events[stage] {
            lane.backend.record(event);
        }
        if flow.is_break() {
            break;
        }
        previous = Some(split.lane);
    }
    Ok(())
}

impl Hook<ggml_backend_sched_eval_callback> {
    /// Computes `graph`, stopping at each node that the observer wants to see.
    fn compute(self, backend: Backend, graph: Graph) -> Result<ControlFlow<()>, Status> {
        let (Some(callback), user_data) = self.parts() else {
            return backend.queue_graph(graph).map(ControlFlow::Continue);
        };
        // SAFETY: C gave us the callback with its data.
        let call = |node: Tensor, is_question| unsafe { callback(node.as_ptr(), is_question, user_data) };
        let mut start = 0;
        for (index, node) in graph.nodes().enumerate() {
            let is_wanted = call(node, true);
            if is_wanted || index + 1 == graph.node_count() {
                backend.compute_nodes(graph, start..index + 1)?;
                start = index + 1;
            }
            if is_wanted && !call(node, false) {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
