//! Matrix products: each element of the result is a row of the weights dotted with a row of the input.

mod batches;
pub mod float;
mod int8;
mod product;
mod reference;

use crate::work::Work;
use crate::{Error, Result, View};
use batches::{Batches, Kernel};
use product::{Matrix, Product};

/// Multiplies each matrix of `input` by one of `weights`, which repeats along the outer dimensions.
pub fn mul_mat(work: &Work, weights: &View, input: &View, dst: &View) -> Result {
    mul_mat_with(multiply, work, weights, input, dst)
}

fn mul_mat_with(kernel: Kernel, work: &Work, weights: &View, input: &View, dst: &View) -> Result {
    let ([_, _, weight_planes, weight_batches], [_, tokens, planes, batches]) = (weights.shape(), input.shape());
    if dst.is_empty() {
        return Ok(());
    }
    let (plane_group, batch_group) = (planes / weight_planes, batches / weight_batches);
    let mut queue = Batches::new(work, kernel, weights, input, input.row_count(), weight_planes * weight_batches)?;
    for weight_batch in 0..weight_batches {
        for weight_plane in 0..weight_planes {
            let matrix = weights.row_ptr([0, weight_plane, weight_batch]);
            for batch in weight_batch * batch_group..(weight_batch + 1) * batch_group {
                for plane in weight_plane * plane_group..(weight_plane + 1) * plane_group {
                    for token in 0..tokens {
                        queue.push(matrix, input.row_ptr([token, plane, batch]), dst.row_ptr([token, plane, batch]))?;
                    }
                }
            }
        }
    }
    queue.flush()
}

/// Multiplies each token by the experts that `ids` picks for it. An expert's tokens are multiplied together.
pub fn mul_mat_id(work: &Work, experts: &View, input: &View, ids: &View, dst: &View) -> Result {
    let (expert_count, [slots, tokens, ..]) = (experts.shape()[2], ids.shape());
    if dst.is_empty() {
        return Ok(());
    }
    // Sorting takes scratch too, so a very long prompt is sorted in parts.
    let part_len = tokens.div_ceil((slots * tokens).div_ceil(batches::MAX_TOKENS));
    for first in (0..tokens).step_by(part_len) {
        let mut choices = work.temp::<[usize; 3]>(slots * part_len.min(tokens - first))?;
        for (i, choice) in choices.iter_mut().enumerate() {
            let (slot, token) = (i % slots, first + i / slots);
            // SAFETY: the element lies in the view.
            let id = unsafe { ids.row_ptr([token, 0, 0]).add(slot * ids.strides()[0]).cast::<i32>().read_unaligned() };
            let expert = usize::try_from(id).ok().filter(|&expert| expert < expert_count);
            *choice = [expert.ok_or(Error::IndexOutOfRange { index: id.into(), len: expert_count })?, token, slot];
        }
        choices.sort_unstable();
        let mut queue = Batches::new(work, multiply, experts, input, choices.len(), expert_count)?;
        for &[expert, token, slot] in &*choices {
            let row = input.row_ptr([slot % input.shape()[1], token, 0]);
            queue.push(experts.row_ptr([0, expert, 0]), row, dst.row_ptr([slot, token, 0]))?;
        }
        queue.flush()?;
    }
    Ok(())
}

fn multiply(work: &Work, product: &Product) -> Result {
    if work.use_reference {
        return reference::multiply(work, product);
    }
    int8::multiply(work, product).unwrap_or_else(|| float::multiply(work, product))
}
