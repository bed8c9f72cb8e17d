//! What is refused before any kernel runs.

use super::Op;
use crate::{Error, Node, Result, View};

pub fn operands(node: Node) -> Result {
    if let Op::Custom(_) = node.op {
        return Ok(());
    }
    for view in node.sources.iter().flatten().chain([node.dst]) {
        if view.ty().is_quantized() && !has_whole_blocks(view) {
            return Err(Error::Unsupported("a view cuts through the blocks of a quantised type"));
        }
        if view.is_empty() && !takes_empty_operands(node.op) {
            return Err(Error::Unsupported("an operand is empty, and the result is not"));
        }
    }
    Ok(())
}

fn has_whole_blocks(view: &View) -> bool {
    view.strides()[0] == view.ty().block_bytes() && view.row_len().is_multiple_of(view.ty().block_len())
}

/// A sum of nothing is zero, moving nothing changes nothing, and an index into nothing is reported as such.
fn takes_empty_operands(op: &Op) -> bool {
    use Op::*;
    let sums =
        matches!(op, MulMat | MulMatId | MulMatIdOrZero | Hadamard | OuterProduct | FlashAttention(_) | Conv { .. });
    let reduces = matches!(op, Sum | SumRows | Mean | CountEqual | GetRowsBack);
    sums || reduces || matches!(op, Concat { .. } | Patch(_) | Pad { .. } | GetRows | SetRows | KeepPicks)
}
