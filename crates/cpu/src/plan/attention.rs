//! Recognises attention that is written as a product, a softmax and a product, and never stores its scores.

use super::step::Method;
use super::{Planner, Run, Step};
use crate::attention::{Params, flash_attention};
use crate::matmul::multiplies_halves;
use crate::ops::{Binary, Op, SoftMax, Unary, copy};
use crate::{Graph, Isa, Node, Result, Settings, View};
use rggml_quant::Type;

/// Where the kernel writes.
#[derive(Clone, Copy)]
pub enum Output {
    Result,
    /// The scores' memory, from which it is copied to the result.
    Scores,
}

pub fn in_one_pass(Planner { graph, settings }: Planner, index: usize) -> Option<Step> {
    recognise(graph, index).filter(|step| !is_faster_apart(graph.node(index), graph.node(step.last), settings))
}

pub fn recognise(graph: &Graph, index: usize) -> Option<Step> {
    let reader_of = |index: usize, slot: usize| {
        let reader = graph.unplanned(index + 1).filter(|_| graph.is_read_only_by(index, index + 1))?;
        (reader.optional_source(slot) == Some(graph.node(index).dst)).then_some(reader)
    };
    let scores = Some(graph.node(index)).filter(|node| matches!(node.op, Op::MulMat))?;
    // Older graphs scale the scores in a node of its own.
    let scaled = if scales(graph.unplanned(index + 1)?) { reader_of(index, 0).map(|_| index + 1)? } else { index };
    let Op::SoftMax(_) = graph.unplanned(scaled + 1)?.op else { return None };
    let (soft_max, mix) = (reader_of(scaled, 0)?, reader_of(scaled + 1, 1).filter(|mix| matches!(mix.op, Op::MulMat))?);
    let has_whole_mask = soft_max.optional_source(1).is_none_or(|mask| mask.shape()[1] >= scores.dst.shape()[1]);
    // Blocks of the values would run along the cells, and the kernel wants them across.
    let suits = has_whole_mask && !mix.source(0).ty().is_quantized() && !scores.source(0).is_empty();
    // The allocator takes the queries, keys and mask for dead by the last node, and may have put the result on them.
    let operands = [scores.sources, soft_max.sources.get(1..)?, mix.sources.get(..1)?];
    let is_clear =
        |out: &View| operands.iter().flat_map(|views| views.iter().flatten()).all(|view| !view.overlaps(out));
    let has_spare = || scores.dst.reshaped(mix.dst.shape()).is_ok_and(|out| is_clear(&out) && !out.overlaps(mix.dst));
    let output = if is_clear(mix.dst) { Output::Result } else { has_spare().then_some(Output::Scores)? };
    suits.then_some(Step::new(index, scaled + 2, Method::Attention(output)))
}

/// Whether a node multiplies by one number.
fn scales(node: Node) -> bool {
    match node.op {
        Op::Unary(Unary::Scale { bias, .. }) => *bias == 0.0,
        Op::Binary(Binary::Mul) => node.source(1).element_count() == 1,
        _ => false,
    }
}

/// For a node that [`scales`].
fn scale_factor(node: Node) -> f32 {
    if let Op::Unary(Unary::Scale { factor, .. }) = *node.op {
        return factor;
    }
    let mut factor = [0.0];
    node.source(1).read_row(Isa::PORTABLE, [0; 3], &mut factor);
    factor[0]
}

/// The fused kernel widens a cache of halves, which on ARM takes longer than one or two queries' products with it.
fn is_faster_apart(scores: Node, mix: Node, settings: &Settings) -> bool {
    /// With fewer, rounding the queries and three more steps cost what that saves.
    const FEWEST_CELLS: usize = 128;
    let (keys, values) = (scores.source(0), mix.source(0));
    let ([len, cells, heads, batches], queries) = (keys.shape(), scores.source(1).row_count());
    let are_halves = [keys, values].iter().all(|cache| cache.ty() == Type::F16 && cache.has_dense_rows());
    are_halves && len >= 64 && cells >= FEWEST_CELLS && queries <= 2 * heads * batches && multiplies_halves(*settings)
}

pub fn run(Run { graph, work, .. }: &Run, first: usize, last: usize, output: Output) -> Result {
    let (scores, soft_max, mix) = (graph.node(first), graph.node(last - 1), graph.node(last));
    let &Op::SoftMax(SoftMax { scale, max_bias }) = soft_max.op else { unreachable!("the step has a softmax") };
    let factor = if last - first > 2 { scale_factor(graph.node(first + 1)) } else { 1.0 };
    let params = Params { scale: scale * factor, max_bias, softcap: 0.0 };
    let out = match output {
        Output::Result => *mix.dst,
        Output::Scores => scores.dst.reshaped(mix.dst.shape())?,
    };
    let (k, q, v) = (scores.source(0), scores.source(1), &mix.source(0).transposed());
    let (mask, sinks) = (soft_max.optional_source(1), soft_max.optional_source(2));
    flash_attention(work, q, k, v, mask, sinks, &out.permuted([0, 2, 1, 3]), params)?;
    copy(work, &out, mix.dst)
}
