//! Softmax, and the cross-entropy loss that is built on it.

use super::lanes::{self, map, update};
use super::reduce::exact_sum;
use crate::error::ensure_fit;
use crate::rows::{Pass, Stage};
use crate::simd::math::exp;
use crate::simd::{Floats, Simd, dispatch};
use crate::work::Work;
use crate::{Isa, Result, View};
use rggml_quant::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SoftMax {
    pub scale: f32,
    /// Above zero, each head weighs the mask by its own ALiBi slope.
    pub max_bias: f32,
}

/// How much of the mask a head adds.
pub fn alibi_slope(max_bias: f32, head: usize, heads: usize) -> f32 {
    if max_bias <= 0.0 {
        return 1.0;
    }
    // Heads beyond a power of two take the slopes halfway between those of the first ones.
    let base = 1 << heads.ilog2();
    let step = if head < base { (head + 1) as f32 } else { (head - base) as f32 + 0.5 };
    (-max_bias * step / base as f32).exp2()
}

/// Turns logits into probabilities. `sink` is a further logit that only takes its share.
///
/// A row that is all minus infinity gives zeros, as it does in fused attention.
pub fn soft_max_row(isa: Isa, row: &mut [f32], sink: Option<f32>) {
    let sink = sink.unwrap_or(f32::NEG_INFINITY);
    // It is kept finite, since the difference of two infinities is NaN.
    let max = lanes::max(isa, row).max(sink).max(f32::MIN);
    let sum = exponentiate(isa, row, max) + if sink == f32::NEG_INFINITY { 0.0 } else { (sink - max).exp() };
    if sum != 0.0 {
        lanes::scale(isa, row, 1.0 / sum);
    }
}

/// Replaces each `x` by `e^(x - max)`, and returns their sum.
fn exponentiate(isa: Isa, row: &mut [f32], max: f32) -> f32 {
    dispatch!(isa, s => update!(s, row, [], |x| exp(s, x - s.splat(max))));
    lanes::sum(isa, row)
}

pub fn soft_max(
    work: &Work,
    params: SoftMax,
    src: &View,
    mask: Option<&View>,
    sinks: Option<&View>,
    dst: &View,
) -> Result {
    let (isa, SoftMax { scale, max_bias }, heads) = (work.isa, params, src.shape()[2]);
    let stage = Stage::new(work, dst);
    let sinks = sinks.map(|sinks| stage.values(sinks)).transpose()?;
    let finish = |row: &mut [f32], head: usize| soft_max_row(isa, row, sinks.map(|sinks| sinks[head]));
    let walk = work.update(src, dst).cost(3);
    match mask {
        Some(mask) => walk.reading([mask]).each_pass(|pass, [mask], at| {
            let (seed, row) = pass.into_parts();
            let slope = alibi_slope(max_bias, at.index[1], heads);
            // A masked cell is hidden even if its score is NaN or infinite, as in fused attention.
            dispatch!(isa, s => map!(s, Pass::new(seed, row), [mask], |x, mask| {
                mask.select_below(s.splat(f32::MIN), mask, mask.mul_add(s.splat(slope), x * s.splat(scale)))
            }));
            finish(row, at.index[1]);
        }),
        None => walk.each_pass(|pass, [], at| {
            let (seed, row) = pass.into_parts();
            if scale != 1.0 || seed.is_some() {
                lanes::scale_pass(isa, Pass::new(seed, row), scale);
            }
            finish(row, at.index[1]);
        }),
    }
}

pub fn soft_max_back(work: &Work, scale: f32, gradient: &View, probabilities: &View, dst: &View) -> Result {
    ensure_fit(gradient.shape() == probabilities.shape())?;
    let isa = work.isa;
    work.update(gradient, dst).reading([probabilities]).each(|row, [probabilities], _| {
        let expected = lanes::dot(isa, row, probabilities);
        row.iter_mut().zip(probabilities).for_each(|(x, p)| *x = (*x - expected) * p * scale);
    })
}

/// The mean over rows of the cross entropy between `labels` and the softmax of `logits`.
pub fn cross_entropy(work: &Work, logits: &View, labels: &View, dst: &View) -> Result {
    let (isa, [len, rows, planes, batches]) = (work.isa, logits.shape());
    let stage = Stage::new(work, dst);
    let losses = stage.tensor(Type::F32, [1, rows, planes, batches])?;
    work.rows(&losses).reading([logits, labels]).cost(4).spare(len).each(|loss, [logits, labels], at| {
        let max = lanes::max(isa, logits);
        at.spare.copy_from_slice(logits);
        let log_sum = exponentiate(isa, at.spare, max).ln();
        let terms = logits.iter().zip(labels).map(|(logit, label)| f64::from(label * (log_sum - (logit - max))));
        loss[0] = terms.sum::<f64>() as f32;
    })?;
    let mean = exact_sum(stage.values(&losses)?) / losses.row_count() as f64;
    dst.write_row(isa, [0; 3], &[mean as f32]);
    Ok(())
}

pub fn cross_entropy_back(work: &Work, gradient: &View, logits: &View, labels: &View, dst: &View) -> Result {
    let isa = work.isa;
    let rows = logits.row_count() as f32;
    work.update(logits, dst).reading([labels, gradient]).cost(3).each(|row, [labels, gradient], _| {
        soft_max_row(isa, row, None);
        let factor = gradient[0] / rows;
        row.iter_mut().zip(labels).for_each(|(p, label)| *p = (*p - label) * factor);
    })
}
