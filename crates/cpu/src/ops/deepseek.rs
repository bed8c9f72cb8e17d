//! DeepSeek's hyper-connections, which mix several residual streams, and its indexer for sparse attention.

use super::lanes::update;
use super::softmax::soft_max_row;
use super::{Gate, Unary, lanes};
use crate::error::ensure_fit;
use crate::matmul::mul_mat_unrounded;
use crate::rows::{SLAB, Stage, cut};
use crate::simd::{Floats, Simd, dispatch};
use crate::work::Work;
use crate::{Isa, Result, View};
use rggml_quant::Type;

/// Makes each token's mixing matrix, with rows and columns that sum to about one, by Sinkhorn's iteration.
pub fn mixing_matrix(work: &Work, eps: f32, rounds: usize, [mixes, scales, bases]: [&View; 3], dst: &View) -> Result {
    let isa = work.isa;
    let [streams, _, tokens, _] = dst.shape();
    let matrices = dst.reshaped([streams * streams, tokens, 1, 1])?;
    work.rows(&matrices).reading([mixes, scales, bases]).cost(8 * rounds).each(|matrix, [mixes, scales, bases], _| {
        // The weights into and out of the layer come first in each operand.
        let logits = mixes.iter().zip(bases).skip(2 * streams).map(|(mix, base)| mix * scales[2] + base);
        matrix.iter_mut().zip(logits).for_each(|(x, logit)| *x = logit);
        matrix.chunks_mut(streams).for_each(|row| soft_max_row(isa, row, None));
        matrix.iter_mut().for_each(|x| *x += eps);
        for pass in 1..2 * rounds {
            let (between_lines, within_line) = if pass % 2 == 1 { (1, streams) } else { (streams, 1) };
            for line in 0..streams {
                let members = (0..streams).map(|i| line * between_lines + i * within_line);
                let sum = members.clone().fold(eps, |sum, i| sum + matrix[i]);
                members.for_each(|i| matrix[i] /= sum);
            }
        }
    })
}

/// A layer's input: the weighted sum of each token's streams.
pub fn merge_streams(work: &Work, streams: &View, weights: &View, dst: &View) -> Result {
    let isa = work.isa;
    let stage = Stage::new(work, dst);
    let streams = stage.reader(streams)?;
    work.rows(dst).reading([weights]).cost(weights.row_len()).spare(streams.room()).each(|out, [weights], at| {
        out.fill(0.0);
        for (stream, &weight) in weights.iter().enumerate() {
            lanes::add_scaled(isa, out, streams.row([stream, at.index[0], 0], at.spare), weight);
        }
    })
}

/// The same with a gate for each element, which goes through a sigmoid.
pub fn merge_gated_streams(work: &Work, scale: f32, streams: &View, gates: &View, dst: &View) -> Result {
    let (isa, count, stage) = (work.isa, streams.shape()[1], Stage::new(work, dst));
    let (streams, gates) = (stage.reader(streams)?, stage.reader(gates)?);
    work.rows(dst).cost(3 * count).spare(dst.row_len() + streams.room().max(gates.room())).each(|out, [], at| {
        let (gated, room) = at.spare.split_at_mut(out.len());
        out.fill(0.0);
        for index in (0..count).map(|stream| [stream, at.index[0], 0]) {
            gated.copy_from_slice(gates.row(index, room));
            Gate::Plain(Unary::Sigmoid).apply(isa, gated, streams.row(index, room));
            lanes::add_scaled(isa, out, gated, scale);
        }
    })
}

/// The streams after a layer: each is a share of its output, and a mix of the streams before it or else its own.
pub fn spread_streams(work: &Work, [output, streams, shares]: [&View; 3], mix: Option<&View>, dst: &View) -> Result {
    let isa = work.isa;
    let count = streams.shape()[1];
    let stage = Stage::new(work, dst);
    let (output, streams, shares) = (stage.reader(output)?, stage.reader(streams)?, stage.rows(shares)?);
    let mix = mix.map(|mix| stage.rows(mix)).transpose()?;
    work.rows(dst).cost(count + 1).spare(output.room().max(streams.room())).each(|out, [], at| {
        let [target, token, _] = at.index;
        out.copy_from_slice(output.row([token, 0, 0], at.spare));
        lanes::scale(isa, out, shares.row([token, 0, 0])[target]);
        let Some(mix) = &mix else { return lanes::add_scaled(isa, out, streams.row(at.index, at.spare), 1.0) };
        for index in (0..count).map(|stream| [stream, token, 0]) {
            lanes::add_scaled(isa, out, streams.row(index, at.spare), mix.row(index)[target]);
        }
    })
}

/// Scores each key for each token: the weighted sum over heads of the positive part of `query . key`, plus the mask.
pub fn index_keys(work: &Work, [queries, keys, weights, mask]: [&View; 4], dst: &View) -> Result {
    let ([len, heads, tokens, sequences], key_count) = (queries.shape(), dst.row_len());
    ensure_fit(keys.shape()[2] == key_count && mask.row_len() >= key_count)?;
    let isa = work.isa;
    let key_step = (SLAB / len.max(heads)).max(1).next_multiple_of(256).min(key_count);
    let step = (4 * SLAB / (key_step * heads)).clamp(1, tokens);
    let stage = Stage::new(work, dst);
    let (keys, room) =
        (stage.apart(keys)?.permuted([0, 2, 1, 3]), stage.tensor(Type::F32, [key_step, heads, step, 1])?);
    for (sequence, cells) in
        (0..sequences).flat_map(|sequence| cut(key_count, key_step).map(move |cells| (sequence, cells)))
    {
        let own = |view: &View| {
            let batch = sequence % view.shape()[3];
            view.narrowed(3, batch..batch + 1)
        };
        let keys = own(&keys).narrowed(1, cells.clone());
        let [dst, mask] = [dst, mask].map(|view| view.narrowed(0, cells.clone()));
        for range in cut(tokens, step) {
            let scores = room.narrowed(0, 0..cells.len()).narrowed(2, 0..range.len());
            // ggml does not round the queries here, even against quantised keys.
            mul_mat_unrounded(work, &keys, &own(queries).narrowed(2, range.clone()), &scores)?;
            let [dst, weights, mask] = [&dst, weights, &mask].map(|view| own(view).narrowed(1, range.clone()));
            let scores = stage.rows(&scores)?;
            work.rows(&dst).reading([&weights, &mask]).cost(heads).each(|out, [weights, mask], at| {
                out.fill(0.0);
                for (head, &weight) in weights.iter().enumerate() {
                    add_positive_part(isa, out, scores.row([head, at.index[0], 0]), weight);
                }
                lanes::add_scaled(isa, out, mask, 1.0);
            })?;
        }
    }
    Ok(())
}

/// `sums += weight * max(scores, 0)`. A NaN score counts as zero, as in ggml.
fn add_positive_part(isa: Isa, sums: &mut [f32], scores: &[f32], weight: f32) {
    dispatch!(isa, s => update!(s, sums, [scores], |sum, score| {
        s.zero().select_below(score, score, s.zero()).mul_add(s.splat(weight), sum)
    }))
}
