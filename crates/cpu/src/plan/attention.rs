//! Recognises attention that is written as a product, a softmax and a product, and never stores its scores.

use super::Plan;
use crate::attention::{Params, flash_attention};
use crate::matmul::multiplies_halves;
use crate::ops::{Binary, Op, SoftMax, Unary, copy};
use crate::work::Work;
use crate::{Graph, Isa, Node, Result, View};
use rggml_quant::Type;

pub struct Attention<'a> {
    scores: Node<'a>,
    soft_max: Node<'a>,
    mix: Node<'a>,
    params: Params,
    /// Where the kernel writes: the result itself, or else the scores' memory.
    out: View,
}

pub fn in_one_pass(plan: &mut Plan, index: usize) -> Option<Result> {
    let (attention, last) =
        recognise(plan.graph, index).filter(|(attention, _)| !attention.is_faster_apart(plan.work))?;
    plan.nodes.extend(index + 1..=last);
    Some(attention.run(plan.work))
}

/// Also gives the number of its last node.
pub fn recognise(graph: &Graph, index: usize) -> Option<(Attention<'_>, usize)> {
    let reader_of = |index: usize, slot: usize| {
        let reader = graph.pending(index + 1).filter(|_| graph.is_read_only_by(index, index + 1))?;
        (reader.optional_source(slot) == Some(graph.node(index).dst)).then_some(reader)
    };
    graph.readers(index)?;
    let scores = Some(graph.node(index)).filter(|node| matches!(node.op, Op::MulMat))?;
    // Older graphs scale the scores in a node of its own.
    let (factor, scaled) = scale_factor(reader_of(index, 0)?).map_or((1.0, index), |factor| (factor, index + 1));
    let (soft_max, mix) = (reader_of(scaled, 0)?, reader_of(scaled + 1, 1)?);
    let (&Op::SoftMax(SoftMax { scale, max_bias }), Op::MulMat) = (soft_max.op, mix.op) else { return None };
    let has_whole_mask = soft_max.optional_source(1).is_none_or(|mask| mask.shape()[1] >= scores.dst.shape()[1]);
    // Blocks of the values would run along the cells, and the kernel wants them across.
    let suits = has_whole_mask && !mix.source(0).ty().is_quantized() && !scores.source(0).is_empty();
    let params = Params { scale: scale * factor, max_bias, softcap: 0.0 };
    // The allocator takes the queries, keys and mask for dead by the last node, and may have put the result on them.
    let operands = [scores.sources, soft_max.sources.get(1..)?, mix.sources.get(..1)?];
    let is_clear =
        |out: &View| operands.iter().flat_map(|views| views.iter().flatten()).all(|view| !view.overlaps(out));
    let spare = || scores.dst.reshaped(mix.dst.shape()).ok().filter(|out| is_clear(out) && !out.overlaps(mix.dst));
    let out = Some(*mix.dst).filter(is_clear).or_else(spare).filter(|_| suits)?;
    Some((Attention { scores, soft_max, mix, params, out }, scaled + 2))
}

/// What a node multiplies by, if that is one number. Any earlier step that computes it has run.
fn scale_factor(node: Node) -> Option<f32> {
    match *node.op {
        Op::Unary(Unary::Scale { factor, bias: 0.0 }) => Some(factor),
        Op::Binary(Binary::Mul) if node.source(1).element_count() == 1 => {
            let mut factor = [0.0];
            node.source(1).read_row(Isa::PORTABLE, [0; 3], &mut factor);
            Some(factor[0])
        }
        _ => None,
    }
}

impl Attention<'_> {
    /// The fused kernel widens a cache of halves, which on ARM takes longer than one or two queries' products with it.
    fn is_faster_apart(&self, work: &Work) -> bool {
        /// With fewer, rounding the queries and three more steps cost what that saves.
        const FEWEST_CELLS: usize = 128;
        let (keys, values) = (self.scores.source(0), self.mix.source(0));
        let ([len, cells, heads, batches], queries) = (keys.shape(), self.scores.source(1).row_count());
        let are_halves = [keys, values].iter().all(|cache| cache.ty() == Type::F16 && cache.has_dense_rows());
        are_halves
            && len >= 64
            && cells >= FEWEST_CELLS
            && queries <= 2 * heads * batches
            && multiplies_halves(work.settings)
    }

    fn run(&self, work: &Work) -> Result {
        let (k, q, v) = (self.scores.source(0), self.scores.source(1), &self.mix.source(0).transposed());
        let (mask, sinks) = (self.soft_max.optional_source(1), self.soft_max.optional_source(2));
        flash_attention(work, q, k, v, mask, sinks, &self.out.permuted([0, 2, 1, 3]), self.params)?;
        copy(work, &self.out, self.mix.dst)
    }
}
