//! Which nodes can be the links of a chain.

use crate::chain::Link;
use crate::ops::{Binary, Op};
use crate::{Node, View};
use rggml_quant::Type;

/// Whether a chain can do what a node does to the operand in `slot`.
pub fn fits(node: Node, slot: usize) -> bool {
    let (dst, value) = (node.dst, node.source(slot));
    let other = || node.optional_source(1 - slot).filter(|other| other.has_f32_rows() && !other.is_empty());
    let is_like = dst.shape() == value.shape() && dst.is_packed_f32();
    match node.op {
        Op::Binary(op) if slot == 0 || matches!(op, Binary::Add | Binary::Mul) => {
            is_like && other().is_some_and(|other| [1, dst.row_len()].contains(&other.row_len()))
        }
        Op::Glu { .. } => is_like && other().is_some_and(|other| other.shape() == dst.shape()),
        _ if slot != 0 => false,
        Op::Unary(_) | Op::Norm { .. } => is_like,
        Op::AddId | Op::AddIdOrNothing => {
            let has_table = other().is_some_and(|table| table.row_len() == dst.row_len());
            is_like && has_table && node.source(2).shape()[..2] == dst.shape()[1..3]
        }
        Op::Rope(rope) => {
            let is_row = |view: &View| view.has_f32_rows() && view.row_count() == 1;
            is_like && rope.check(value, node.source(1)).is_ok() && node.optional_source(2).is_none_or(is_row)
        }
        Op::Copy => dst.is_contiguous() && !dst.is_empty() && is_storable(dst),
        Op::SetRows => {
            let rows = value.shape()[1];
            is_storable(dst) && value.row_len() > 1 && value.row_count() == rows && node.source(1).row_len() == rows
        }
        _ => false,
    }
}

/// The types of a cache.
fn is_storable(dst: &View) -> bool {
    matches!(dst.ty(), Type::F32 | Type::F16 | Type::BF16 | Type::Q8_0 | Type::Q4_0)
        && dst.has_dense_rows()
        && dst.row_len().is_multiple_of(dst.ty().block_len())
        && !dst.may_overlap_itself()
}

/// The views that a link reads beside the chain's value.
#[inline]
pub fn operands(link: Link<'_>) -> impl Iterator<Item = &View> {
    let others = match link.node.op {
        Op::Binary(_) | Op::Glu { .. } if link.is_second => &link.node.sources[..1],
        Op::Binary(_) | Op::Glu { .. } | Op::SetRows => &link.node.sources[1..2],
        Op::AddId | Op::AddIdOrNothing | Op::Rope(_) => &link.node.sources[1..link.node.sources.len().min(3)],
        _ => &[],
    };
    others.iter().flatten()
}
