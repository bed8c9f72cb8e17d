//! Matrix products: each element of the result is a row of the weights dotted with a row of the input.

pub mod float;
mod int8;
mod product;
mod reference;

pub use product::{Matrix, Product, Rows};

use crate::work::Work;
use crate::{Error, Result, View};

/// Multiplies each matrix of `input` by one of `weights`, which repeats along the outer dimensions.
pub fn mul_mat(work: &Work, weights: &View, input: &View, dst: &View) -> Result {
    let ([_, _, weight_planes, weight_batches], [_, tokens, planes, batches]) = (weights.shape(), input.shape());
    if dst.is_empty() {
        return Ok(());
    }
    let (plane_group, batch_group) = (planes / weight_planes, batches / weight_batches);
    let mut rows = Rows::with_room(work, input.row_count(), weight_planes * weight_batches)?;
    for weight_batch in 0..weight_batches {
        for weight_plane in 0..weight_planes {
            for batch in weight_batch * batch_group..(weight_batch + 1) * batch_group {
                for plane in weight_plane * plane_group..(weight_plane + 1) * plane_group {
                    for token in 0..tokens {
                        rows.push(input.row_ptr([token, plane, batch]), dst.row_ptr([token, plane, batch]));
                    }
                }
            }
            rows.end_matrix(weights.row_ptr([0, weight_plane, weight_batch]));
        }
    }
    multiply(work, &rows.product(weights, input))
}

/// Multiplies each token by the experts that `ids` picks for it. An expert's tokens are multiplied together.
pub fn mul_mat_id(work: &Work, experts: &View, input: &View, ids: &View, dst: &View) -> Result {
    let (expert_count, [slots, tokens, ..]) = (experts.shape()[2], ids.shape());
    if dst.is_empty() {
        return Ok(());
    }
    let mut choices = work.temp::<[usize; 3]>(slots * tokens)?;
    for (i, choice) in choices.iter_mut().enumerate() {
        let (slot, token) = (i % slots, i / slots);
        // SAFETY: the element lies in the view.
        let id = unsafe { ids.row_ptr([token, 0, 0]).add(slot * ids.strides()[0]).cast::<i32>().read_unaligned() };
        let expert = usize::try_from(id).ok().filter(|&expert| expert < expert_count);
        *choice = [expert.ok_or(Error::IndexOutOfRange { index: id.into(), len: expert_count })?, token, slot];
    }
    choices.sort_unstable();
    let mut rows = Rows::with_room(work, choices.len(), expert_count)?;
    for run in choices.chunk_by(|a, b| a[0] == b[0]) {
        for &[_, token, slot] in run {
            rows.push(input.row_ptr([slot % input.shape()[1], token, 0]), dst.row_ptr([slot, token, 0]));
        }
        rows.end_matrix(experts.row_ptr([0, run[0][0], 0]));
    }
    multiply(work, &rows.product(experts, input))
}

fn multiply(work: &Work, product: &Product) -> Result {
    if work.use_reference {
        return reference::multiply(work, product);
    }
    int8::multiply(work, product).unwrap_or_else(|| float::multiply(work, product))
}
