//! A backward pass that computes the forward values again from a few that are kept, and so needs less memory.

use crate::core::graph::{Context, Graph, Tensor, TensorModel};
use std::collections::HashMap;

impl Graph {
    /// Fills `backward`. `plain` is scratch, and gets the pass as it would be with every value kept.
    pub fn differentiate_from_checkpoints(self, ctx: Context, backward: Graph, plain: Graph, checkpoints: &[Tensor]) {
        self.copy_to(plain);
        self.differentiate_into(ctx, plain, true);
        if checkpoints.is_empty() {
            return plain.copy_to(backward);
        }
        self.copy_to(backward);
        let mut stand_ins: HashMap<Tensor, Tensor> = checkpoints.iter().map(|&kept| (kept, kept)).collect();
        for node in plain.nodes().skip(self.node_count()) {
            let mut to_rewire = vec![node];
            while let Some(reader) = to_rewire.pop() {
                let mut stand_in = |source: Tensor| {
                    if source.is_param() || source.sources().next().is_none() || !self.visited().contains(source) {
                        return source;
                    }
                    *stand_ins.entry(source).or_insert_with(|| {
                        let twin = twin(ctx, source);
                        to_rewire.push(twin);
                        twin
                    })
                };
                reader.set_source_slots(reader.source_slots().map(|source| source.map(&mut stand_in)));
            }
            backward.expand(node);
        }
    }
}

/// A node that computes the same.
fn twin(ctx: Context, node: Tensor) -> Tensor {
    let twin = if node.is_view() { ctx.alias(node) } else { ctx.new_tensor_like(node) };
    twin.copy_description(node);
    twin.set_strides(node.strides());
    twin.set_source_slots(node.source_slots());
    twin.set_grad(node.grad());
    twin.name_after(node, " (clone)")
}
