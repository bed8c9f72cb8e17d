//! Recognises attention that is written as a product, a softmax and a product, and never stores its scores.

use crate::attention::{Params, flash_attention};
use crate::ops::{Op, SoftMax, copy};
use crate::rows::Stage;
use crate::work::Work;
use crate::{Graph, Node, Result};
use rggml_quant::Type;

pub struct Attention<'a> {
    scores: Node<'a>,
    soft_max: Node<'a>,
    mix: Node<'a>,
    params: Params,
}

impl<'a> Attention<'a> {
    pub const NODES: usize = 3;

    pub fn at(graph: &'a Graph, index: usize) -> Option<Attention<'a>> {
        if index + Self::NODES > graph.len() || !graph.is_private(index) || !graph.is_private(index + 1) {
            return None;
        }
        let [scores, soft_max, mix] = [0, 1, 2].map(|offset| graph.node(index + offset));
        let (Op::MulMat, &Op::SoftMax(SoftMax { scale, max_bias }), Op::MulMat) = (scores.op, soft_max.op, mix.op)
        else {
            return None;
        };
        let is_chain = soft_max.source(0) == scores.dst && mix.source(1) == soft_max.dst;
        // Blocks of the values would run along the cells, and the kernel wants them across.
        let suits = !mix.source(0).ty().is_quantized() && !scores.source(0).is_empty();
        (is_chain && suits).then_some(Attention {
            scores,
            soft_max,
            mix,
            params: Params { scale, max_bias, softcap: 0.0 },
        })
    }

    pub fn run(&self, work: &Work) -> Result {
        let (k, q, v) = (self.scores.source(0), self.scores.source(1), &self.mix.source(0).transposed());
        let (mask, sinks) = (self.soft_max.optional_source(1), self.soft_max.optional_source(2));
        let dst = self.mix.dst;
        // The allocator takes the queries, keys and mask for dead by the last node, and may have put the result on them.
        let is_clear = [Some(q), Some(k), mask, sinks].into_iter().flatten().all(|source| !source.overlaps(dst));
        let stage = Stage::new(work, dst);
        let out = if is_clear { *dst } else { stage.tensor(Type::F32, dst.shape())? };
        flash_attention(work, q, k, v, mask, sinks, &out.permuted([0, 2, 1, 3]), self.params)?;
        if is_clear { Ok(()) } else { copy(work, &out, dst) }
    }
}
