//! What a chain or a fused product asks of its indices. Earlier steps may compute them, so they are checked on each run.

use crate::Node;
use crate::ops::{Op, check_choices};

pub fn are_read_by(op: &Op) -> bool {
    matches!(op, Op::MulMatId | Op::MulMatIdOrZero | Op::AddId | Op::AddIdOrNothing | Op::SetRows)
}

/// False for a wrong index, and for one that skips an expert: nothing fuses with its zeros.
pub fn suit(node: Node) -> bool {
    match node.op {
        Op::MulMatId | Op::MulMatIdOrZero => check_choices(node.source(2), node.source(0).shape()[2]).is_ok(),
        Op::AddId | Op::AddIdOrNothing => check_choices(node.source(2), node.source(1).shape()[1]).is_ok(),
        // Rising indices are all different, so no two threads write one row.
        Op::SetRows => {
            let (ids, rows) = (node.source(1), node.dst.shape()[1]);
            let after = |end, row| Some(ids.choice([row, 0, 0], rows).ok().filter(|&id| id >= end)? + 1);
            (0..ids.row_len()).try_fold(0, after).is_some()
        }
        _ => true,
    }
}
