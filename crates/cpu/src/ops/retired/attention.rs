//! Attention whose values are transposed, and whose heads take the key heads in turn.

use crate::attention::{Params, flash_attention};
use crate::error::ensure_fit;
use crate::matmul::mul_mat;
use crate::ops::binary::binary;
use crate::ops::fill::{fill, triangle};
use crate::ops::linear::outer_product;
use crate::ops::softmax::{alibi_slope, soft_max, soft_max_back};
use crate::ops::{Binary, SoftMax, Triangle};
use crate::rows::{SLAB, Stage, cut};
use crate::work::Work;
use crate::{Result, View};
use rggml_quant::Type;
use std::ops::Range;

/// Adds to each score its column times its head's slope.
pub fn alibi(work: &Work, heads: usize, max_bias: f32, src: &View, dst: &View) -> Result {
    ensure_fit(heads == src.shape()[2])?;
    work.update(src, dst).each(|row, [], at| {
        let slope = alibi_slope(max_bias, at.index[1], heads);
        row.iter_mut().enumerate().for_each(|(column, score)| *score += column as f32 * slope);
    })
}

/// Runs of query heads, each of which has a key head to itself.
fn rounds([q, k, v]: [&View; 3]) -> Result<impl Iterator<Item = Range<usize>>> {
    let ([len, _, heads, batches], [_, cells, key_heads, _]) = (q.shape(), k.shape());
    ensure_fit(k.shape() == [len, cells, key_heads, batches] && v.shape() == [cells, len, key_heads, batches])?;
    ensure_fit(heads.is_multiple_of(key_heads) && !v.ty().is_quantized())?;
    Ok((0..heads).step_by(key_heads).map(move |first| first..first + key_heads))
}

/// The queries are those of the last cells, and each sees its own cell and the earlier ones.
/// This is the mask of some of them.
fn causal_mask(work: &Work, stage: &Stage, q: &View, k: &View, tokens: &Range<usize>) -> Result<View> {
    let (all_tokens, cells) = (q.shape()[1], k.shape()[1]);
    ensure_fit(all_tokens <= cells)?;
    let (mask, shift) = (stage.tensor(Type::F32, [cells, tokens.len(), 1, 1])?, cells - all_tokens + tokens.start + 1);
    fill(work, 0.0, &mask)?;
    triangle(work, Triangle { shift, keeps_left: true, fill: f32::NEG_INFINITY }, &mask, &mask)?;
    Ok(mask)
}

/// The queries, in runs whose mask or scores for one head fit a slab.
fn token_runs(q: &View, k: &View) -> impl Iterator<Item = Range<usize>> + use<> {
    cut(q.shape()[1], (SLAB / k.shape()[1].max(1)).max(1))
}

fn scale(q: &View) -> f32 {
    (q.row_len() as f32).sqrt().recip()
}

pub fn attend(work: &Work, causal: bool, [q, k, v]: [&View; 3], dst: &View) -> Result {
    let params = Params { scale: scale(q), max_bias: 0.0, softcap: 0.0 };
    let attend_run = |tokens: Range<usize>| {
        let stage = Stage::new(work, dst);
        let mask = causal.then(|| causal_mask(work, &stage, q, k, &tokens)).transpose()?;
        rounds([q, k, v])?.try_for_each(|heads| {
            let [q, out] = [q, dst].map(|view| view.narrowed(1, tokens.clone()).narrowed(2, heads.clone()));
            flash_attention(work, &q, k, &v.transposed(), mask.as_ref(), None, &out.permuted([0, 2, 1, 3]), params)
        })
    };
    if causal { token_runs(q, k).try_for_each(attend_run) } else { attend_run(0..q.shape()[1]) }
}

/// `dst` holds the gradients of the queries, keys and values, each padded to the same multiple of elements.
pub fn attend_back(work: &Work, causal: bool, [q, k, v, gradient]: [&View; 4], dst: &View) -> Result {
    const PADDING: usize = if cfg!(target_pointer_width = "32") { 1 } else { 4 };
    let [q_len, k_len] = [q, k].map(|operand| operand.element_count().next_multiple_of(PADDING));
    let (of_q, of_k, of_v) =
        (dst.part(0, q.shape())?, dst.part(q_len, k.shape())?, dst.part(q_len + k_len, v.shape())?);
    fill(work, 0.0, dst)?;

    for heads in rounds([q, k, v])? {
        for (key_head, head) in heads.enumerate() {
            for batch in 0..q.shape()[3] {
                let one = |view: &View, head: usize| view.narrowed(2, head..head + 1).narrowed(3, batch..batch + 1);
                let operands = [one(q, head), one(k, key_head), one(v, key_head), one(gradient, head)];
                head_back(work, causal, operands, [one(&of_q, head), one(&of_k, key_head), one(&of_v, key_head)])?;
            }
        }
    }
    Ok(())
}

/// Writes the gradient of one head's queries, and adds to those of its keys and values.
fn head_back(work: &Work, causal: bool, [q, k, v, gradient]: [View; 4], [of_q, of_k, of_v]: [View; 3]) -> Result {
    let stage = Stage::new(work, &of_q);
    let (values, term) = (stage.packed(&v.transposed(), Type::F32)?, stage.tensor(Type::F32, k.shape())?);
    let accumulate = |a: &View, b: &View, sum: &View| {
        let term = term.reshaped(sum.shape())?;
        outer_product(work, a, b, &term)?;
        binary(work, Binary::Add, sum, &term, sum)
    };
    token_runs(&q, &k).try_for_each(|tokens| {
        let stage = Stage::new(work, &of_q);
        let mask = causal.then(|| causal_mask(work, &stage, &q, &k, &tokens)).transpose()?;
        let scores = || stage.tensor(Type::F32, [k.shape()[1], tokens.len(), 1, 1]);
        let (weights, of_scores) = (scores()?, scores()?);
        let [q, gradient, of_q] = [q, gradient, of_q].map(|view| view.narrowed(1, tokens.clone()));
        mul_mat(work, &k, &q, &weights)?;
        soft_max(work, SoftMax { scale: scale(&q), max_bias: 0.0 }, &weights, mask.as_ref(), None, &weights)?;
        accumulate(&weights, &gradient, &of_v)?;
        mul_mat(work, &values, &gradient, &of_scores)?;
        soft_max_back(work, scale(&q), &of_scores, &weights, &of_scores)?;
        accumulate(&q, &of_scores, &of_k)?;
        outer_product(work, &k, &of_scores.transposed(), &of_q)
    })
}
