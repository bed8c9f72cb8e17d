//! What a profiler is told about each step.

use crate::chain::MAX_LINKS;
use crate::ops::Op;
use crate::{Graph, Node};
use arrayvec::ArrayVec;
use std::time::{Duration, Instant};

#[derive(Clone, Debug)]
pub struct Timing {
    /// More than one if they were fused.
    pub nodes: ArrayVec<usize, { 2 * MAX_LINKS + 1 }>,
    pub kernel: &'static str,
    pub start: Instant,
    pub duration: Duration,
}

impl Timing {
    /// Multiplications and additions in the step's matrix products, masked or not.
    pub fn operations(&self, graph: &Graph) -> u64 {
        let operations = |node: Node| match node.op {
            Op::MulMat | Op::MulMatId | Op::MulMatIdOrZero => {
                2 * node.dst.element_count() as u64 * node.source(0).row_len() as u64
            }
            Op::Conv { .. } => {
                2 * node.dst.element_count() as u64 * node.source(0).shape()[..3].iter().product::<usize>() as u64
            }
            Op::FlashAttention(_) => {
                let [key_len, all_cells, ..] = node.source(1).shape();
                let cells = node.optional_source(5).map_or(all_cells, crate::View::row_len);
                2 * node.dst.row_count() as u64 * cells as u64 * (key_len + node.dst.row_len()) as u64
            }
            _ => 0,
        };
        self.nodes.iter().map(|&index| operations(graph.node(index))).sum()
    }

    /// The bytes that the step reads and writes, each counted once.
    pub fn bytes(&self, graph: &Graph) -> u64 {
        let size = |view: &crate::View| view.ty().row_bytes(view.row_len()) as u64 * view.row_count() as u64;
        let touched = |node: Node| match node.op {
            // These touch only the rows that they are given.
            Op::GetRows => 2 * size(node.dst),
            Op::SetRows => 2 * size(node.source(0)),
            Op::MulMatId | Op::MulMatIdOrZero => {
                let experts = node.source(0).shape()[2].max(1);
                let used = experts.min(node.source(2).element_count());
                size(node.source(0)) / experts as u64 * used as u64 + size(node.source(1)) + size(node.dst)
            }
            _ => node.sources.iter().flatten().chain([node.dst]).map(size).sum(),
        };
        let skipped = self.nodes.iter().rev().skip(1).map(|&index| 2 * size(graph.node(index).dst));
        self.nodes.iter().map(|&index| touched(graph.node(index))).sum::<u64>().saturating_sub(skipped.sum())
    }
}
