//! Lists a product's tokens, each with the matrix that it meets.

use super::batches::{self, Batches};
use super::input::Rounded;
use super::product::{Fused, Product};
use crate::ops::Op;
use crate::work::Work;
use crate::{Node, Result, Settings, View};

/// Each matrix of `input` meets one of `weights`, which repeats along the outer dimensions. Or, with `ids`, each token
/// meets the experts that they pick for it.
#[derive(Clone, Copy)]
pub struct Multiplication<'v> {
    pub weights: &'v View,
    pub input: &'v View,
    pub ids: Option<&'v View>,
    pub dst: View,
    /// Whether a kernel may round the input to bytes or halves.
    pub may_round: bool,
}

/// For a product, whose operands it does not check.
impl<'v> From<Node<'v>> for Multiplication<'v> {
    #[inline]
    fn from(node: Node<'v>) -> Self {
        let ids = node.optional_source(2).filter(|_| !matches!(node.op, Op::MulMat));
        Multiplication { weights: node.source(0), input: node.source(1), ids, dst: *node.dst, may_round: true }
    }
}

impl Multiplication<'_> {
    /// `None` for other ops, and for operands that are refused.
    #[inline]
    pub fn of(node: Node<'_>) -> Option<Multiplication<'_>> {
        (node.op.is_product() && !node.dst.is_empty() && crate::ops::check(node).is_ok()).then(|| node.into())
    }

    /// Several of a token's experts may read the same row.
    pub fn lists_each_token_once(&self) -> bool {
        self.dst.row_count() == self.input.row_count()
    }

    /// Whether all of the input is rounded to bytes before any result is written.
    pub fn rounds_input_first(&self, settings: &Settings) -> bool {
        let (tokens, matrices) = (self.dst.row_count(), self.matrix_count());
        let choice = batches::choose(*settings, &self.empty_product(tokens.div_ceil(matrices)));
        choice.kernel.rounding.is_some() && tokens <= choice.most_tokens
    }

    pub(super) fn empty_product(&self, typical_tokens: usize) -> Product<'static> {
        Product { may_round: self.may_round, ..Product::empty(self.weights, self.input, typical_tokens) }
    }

    fn matrix_count(&self) -> usize {
        self.weights.shape()[2] * self.weights.shape()[3]
    }

    /// `rounded` may hold this input, with these `ids`, from an earlier product. Afterwards it holds this product's, if
    /// that can serve a later one.
    pub fn run<'a>(&self, work: &'a Work<'a>, fused: Fused, rounded: &mut Option<Rounded<'a>>) -> Result {
        if self.dst.is_empty() {
            return Ok(());
        }
        // With several batches, or with matrices that put the tokens in an order of their own, nothing is shared.
        let shares = (self.ids.is_some() || self.matrix_count() == 1) && self.dst.row_count() <= batches::MAX_TOKENS;
        let earlier = rounded.take().filter(|_| shares);
        let own = match self.ids {
            Some(ids) => self.run_experts(work, ids, fused, earlier)?,
            None => self.run_matrices(work, fused, earlier)?,
        };
        *rounded = own.filter(|_| shares);
        Ok(())
    }

    fn run_matrices<'a>(
        &self,
        work: &'a Work<'a>,
        fused: Fused,
        earlier: Option<Rounded<'a>>,
    ) -> Result<Option<Rounded<'a>>> {
        let Multiplication { weights, input, dst, .. } = self;
        let ([_, _, weight_planes, weight_batches], [_, tokens, planes, batches]) = (weights.shape(), input.shape());
        let (plane_group, batch_group) = (planes / weight_planes, batches / weight_batches);
        let mut queue = Batches::new(work, self, fused, input.row_count(), self.matrix_count())?;
        for weight_batch in 0..weight_batches {
            for weight_plane in 0..weight_planes {
                let matrix = weights.row_ptr([0, weight_plane, weight_batch]);
                for batch in weight_batch * batch_group..(weight_batch + 1) * batch_group {
                    for plane in weight_plane * plane_group..(weight_plane + 1) * plane_group {
                        for index in (0..tokens).map(|token| [token, plane, batch]) {
                            queue.push(matrix, input.row_ptr(index), dst.row_ptr(index))?;
                        }
                    }
                }
            }
        }
        queue.finish(earlier)
    }

    /// An expert's tokens are multiplied together. An id of -1 gives a row of zeros.
    fn run_experts<'a>(
        &self,
        work: &'a Work<'a>,
        ids: &View,
        fused: Fused,
        mut rounded: Option<Rounded<'a>>,
    ) -> Result<Option<Rounded<'a>>> {
        let Multiplication { weights: experts, input, dst, .. } = self;
        let (expert_count, [slots, tokens, ..]) = (experts.shape()[2], ids.shape());
        // Sorting takes scratch too, so a very long prompt is sorted in parts.
        let part_len = tokens.div_ceil((slots * tokens).div_ceil(batches::MAX_TOKENS));
        for first in (0..tokens).step_by(part_len) {
            let mut choices = work.temp::<[usize; 3]>(slots * part_len.min(tokens - first))?;
            for (i, choice) in choices.iter_mut().enumerate() {
                let (slot, token) = (i % slots, first + i / slots);
                *choice = [ids.optional_choice([slot, token, 0], expert_count)?.unwrap_or(expert_count), token, slot];
            }
            choices.sort_unstable();
            let (chosen, skipped) = choices.split_at(choices.partition_point(|choice| choice[0] < expert_count));
            for &[_, token, slot] in skipped {
                // SAFETY: a product's result has dense rows of `f32`, and no task is running.
                unsafe { dst.row_ptr([slot, token, 0]).write_bytes(0, dst.row_len() * size_of::<f32>()) };
            }
            if chosen.is_empty() {
                rounded = None;
                continue;
            }
            let mut queue = Batches::new(work, self, fused, choices.len(), expert_count)?;
            for &[expert, token, slot] in chosen {
                let row = input.row_ptr([slot % input.shape()[1], token, 0]);
                queue.push(experts.row_ptr([0, expert, 0]), row, dst.row_ptr([slot, token, 0]))?;
            }
            rounded = queue.finish(rounded.filter(|_| first == 0))?;
        }
        Ok(rounded)
    }
}
