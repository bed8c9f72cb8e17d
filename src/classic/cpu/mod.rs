//! Runs a graph on the CPU.

#[path = "../../parts/of_2023/counters.rs"]
mod counters;
pub mod lower;
#[path = "../../parts/of_2023/lower.rs"]
mod lower_of_2023;

pub use counters::job;

use super::abi::*;
use crate::core::cpu::runner::Tenant;
use crate::core::cpu::{Job, Lowered, failure, operands};
use crate::core::graph::{Graph, Tensor, TensorModel};
use rggml_cpu::View;
use rggml_cpu::ops::Op as Kernel;
use rggml_fallible::Allocated;

pub fn compute(graph: Graph, job: Job, tenant: Option<&Tenant>) -> Outcome {
    counters::compute(graph, job, tenant, lower_into)
}

/// Lists a graph's work for the kernels.
fn lower_into(lowered: &mut Lowered, graph: Graph) -> Outcome {
    let uses = |tensor: Tensor| tensor.is_transient().then_some(1);
    lowered.update(graph, uses, |nodes, node| {
        let op = if node.data().is_null() { Err("it has no memory") } else { lower::op(node) };
        let op = op.map_err(|refusal| failure(node, refusal, Status::Failed))?;
        // SAFETY: the caller has allocated the graph, and leaves it alone while it is computed.
        unsafe { push(nodes, op, node)? };
        Ok(())
    })
}

/// # Safety
/// As for [`View::new`].
unsafe fn push(graph: &mut rggml_cpu::Graph, op: Kernel, node: Tensor) -> Allocated {
    // SAFETY: the caller's promise. The builder has made all three tensors contiguous, with so many elements.
    unsafe {
        let (Op::Conv1dStage1 | Op::Conv2dStage1, [Some(kernel), Some(patches), ..]) = (node.op(), node.source_slots())
        else {
            return graph.push(op, operands::view(node), operands::views(node, &operands::in_order(node)));
        };
        // Each image's patches are multiplied by the same filters.
        let rank = if node.op() == Op::Conv1dStage1 { 1 } else { 2 };
        let [len, filters, images] = [patches.dim(0), node.dim(rank), node.dim(rank + 1)].map(|len| len as usize);
        let places = patches.row_count() as usize / images;
        let matrices =
            |x: Tensor, [columns, rows]: [usize; 2]| View::contiguous(x.data(), x.ty(), [columns, rows, images, 1]);
        let each = matrices(kernel, [len, filters]);
        let shared = View::new(each.data(), each.ty(), each.shape(), [each.strides()[0], each.strides()[1], 0, 0]);
        graph.push(op, matrices(node, [places, filters]), [Some(matrices(patches, [len, places])), Some(shared)])
    }
}
