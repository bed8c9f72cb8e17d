//! The ops, and the kernel that runs each.

use crate::work::Work;
use crate::{Node, Result, matmul};

/// An op with its parameters. Its operands are the node's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    MulMat,
    MulMatId,
}

pub(crate) fn run(work: &Work, node: Node) -> Result {
    match *node.op {
        Op::MulMat => matmul::mul_mat(work, node.source(0), node.source(1), node.dst),
        Op::MulMatId => matmul::mul_mat_id(work, node.source(0), node.source(1), node.source(2), node.dst),
    }
}
