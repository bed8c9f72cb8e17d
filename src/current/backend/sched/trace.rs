//! Logs the scheduler's decisions.

use super::{Lane, Schedule};
use crate::core::graph::Tensor;
use crate::core::report::log;

pub(super) fn log_splits(schedule: &Schedule, lanes: &[Lane], with_nodes: bool) {
    let describe = |tensor: Tensor| {
        let place = schedule.assignment.get(tensor).map(|lane| format!(" on {}", lanes[lane].backend));
        format!(" [{}, {} KiB{}]", tensor.name(), tensor.byte_len() / 1024, place.unwrap_or_default())
    };
    let mut first_node = 0;
    for (index, split) in schedule.splits.list.iter().enumerate() {
        let transfers = schedule.splits.transfers(split);
        let inputs: String = transfers.iter().map(|transfer| describe(transfer.source)).collect();
        log!(Debug, "## SPLIT #{index}: {} # {} inputs{inputs}", lanes[split.lane].backend, transfers.len());
        for (number, node) in (first_node..).zip(split.graph().nodes()) {
            if with_nodes && !node.op().is_view_op() {
                let operands: String = node.sources().map(describe).collect();
                log!(
                    Debug,
                    "node #{number:3} {}{} from{operands}",
                    node.op_description().to_string_lossy(),
                    describe(node)
                );
            }
        }
        first_node += split.graph().node_count();
    }
}
