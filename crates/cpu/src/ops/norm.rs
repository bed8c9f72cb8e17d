//! Normalisation.

use super::lanes::{self, fold, map, total};
use super::reduce::exact_sum;
use crate::error::ensure_fit;
use crate::rows::{Pass, Stage, cut};
use crate::simd::{Floats, Simd, dispatch};
use crate::work::Work;
use crate::{Isa, Result, View};
use rggml_quant::Type;

/// What each row is scaled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// Zero mean and unit variance.
    Standard,
    /// Unit root mean square.
    Rms,
    /// Unit length.
    L2,
}

impl Norm {
    /// For a pass of whole rows. A head is so short that a call for each would take longer than the work.
    pub(crate) fn apply_to_rows(self, isa: Isa, mut pass: Pass, row_len: usize, eps: f32) {
        let rows = cut(pass.values().len(), row_len);
        if self == Norm::Standard {
            return rows.for_each(|row| {
                let row = pass.part(row);
                let mean = lanes::sum(isa, row.values()) / row_len as f32;
                let variance = squared_deviation(isa, row.values(), mean) / row_len as f32;
                standardise(isa, row, mean, variance, eps);
            });
        }
        dispatch!(isa, s => for row in rows {
            let row = pass.part(row);
            let squares = lanes::dot_in(s, row.values(), row.values());
            let size = if self == Norm::Rms { (squares / row_len as f32 + eps).sqrt() } else { squares.sqrt().max(eps) };
            let factor = s.splat(1.0 / size);
            map!(s, row, [], |x| x * factor)
        })
    }
}

pub fn norm(work: &Work, norm: Norm, eps: f32, src: &View, dst: &View) -> Result {
    let (isa, row_len) = (work.isa, dst.row_len());
    work.update(src, dst).each_pass(|pass, [], _| norm.apply_to_rows(isa, pass, row_len, eps))
}

pub fn rms_norm_back(work: &Work, eps: f32, gradient: &View, src: &View, dst: &View) -> Result {
    ensure_fit(gradient.shape() == src.shape())?;
    let isa = work.isa;
    work.update(gradient, dst).reading([src]).each(|row, [src], _| {
        let len = row.len() as f32;
        let squares = lanes::dot(isa, src, src) + eps * len;
        lanes::add_scaled(isa, row, src, -lanes::dot(isa, src, row) / squares);
        lanes::scale(isa, row, (len / squares).sqrt());
    })
}

/// Standardises groups of channels, which are the planes. The last group may be short.
pub fn group_norm(work: &Work, groups: usize, eps: f32, src: &View, dst: &View) -> Result {
    let (isa, [width, height, channels, batches]) = (work.isa, src.shape());
    let group_len = channels.div_ceil(groups.max(1));
    let stage = Stage::new(work, dst);
    let moments = stage.tensor(Type::F32, [2, channels.div_ceil(group_len), batches, 1])?;
    // Nothing is written to `dst` until the moments are known, so `src` may be the same memory.
    let before_writing = Stage::new(work, &moments);
    let rows = before_writing.reader(src)?;
    work.rows(&moments).cost(width * height * group_len).spare(rows.room()).each(|moments, [], at| {
        let [group, batch, _] = at.index;
        let members = group * group_len..channels.min((group + 1) * group_len);
        let count = (width * height * members.len()) as f64;
        let indices = members.flat_map(|channel| (0..height).map(move |y| [y, channel, batch]));
        let mean = (indices.clone().map(|index| exact_sum(rows.row(index, at.spare))).sum::<f64>() / count) as f32;
        let deviations = indices.map(|index| f64::from(squared_deviation(isa, rows.row(index, at.spare), mean)));
        let variance = deviations.sum::<f64>() / count;
        moments.copy_from_slice(&[mean, variance as f32]);
    })?;
    let moments = stage.rows(&moments)?;
    work.update(src, dst).each_pass(|pass, [], at| {
        let moments = moments.row([at.index[1] / group_len, at.index[2], 0]);
        standardise(isa, pass, moments[0], moments[1], eps);
    })
}

fn squared_deviation(isa: Isa, row: &[f32], mean: f32) -> f32 {
    dispatch!(isa, s => total(fold!(s, [row], mean, 0.0, |sum, x| {
        let deviation = x - s.splat(mean);
        deviation.mul_add(deviation, sum)
    })))
}

fn standardise(isa: Isa, pass: Pass, mean: f32, variance: f32, eps: f32) {
    let factor = 1.0 / (variance + eps).sqrt();
    dispatch!(isa, s => map!(s, pass, [], |x| (x - s.splat(mean)) * s.splat(factor)))
}
