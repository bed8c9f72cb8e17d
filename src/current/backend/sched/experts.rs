//! Copies only the experts that a batch uses, when their matmul runs away from their weights.

use super::assign::is_weight;
use super::split::Transfer;
use crate::core::graph::{Graph, Tensor};
use crate::core::report::log;
use crate::current::abi::{Op, Outcome, Status};
use crate::current::backend::Backend;
use crate::current::buffer::{Buffer, Region};
use rggml_fallible::try_vec;
use std::iter;

/// Some kernels read this far past an expert, and must not meet a NaN there.
const OVERREAD: usize = 512;

/// The tensor that picks experts, if the split starts by multiplying by these, and nothing else reads their copy.
pub fn selector(split: Graph, Transfer { source, copy, .. }: Transfer) -> Option<Tensor> {
    let node = split.nodes().next()?;
    let is_experts = node.op() == Op::MulMatId && node.source(0) == Some(copy) && is_weight(source);
    let is_partial_enough = is_experts && split.use_count(source).is_none_or(|readers| readers == 1);
    node.source(2).filter(|_| is_partial_enough && source.buffer().is_some_and(Buffer::is_host))
}

/// Remembers the last selection, since a layer's matmuls share one.
#[derive(Default)]
pub struct ExpertCopier {
    ids: Option<Tensor>,
    is_used: Vec<bool>,
}

impl ExpertCopier {
    /// `holder` is the backend that has the data of `ids`.
    pub fn copy(
        &mut self,
        Transfer { source, copy, .. }: Transfer,
        to: Backend,
        ids: Tensor,
        holder: Backend,
    ) -> Outcome {
        let (count, expert_size) = (source.dim(2) as usize, source.strides()[2]);
        if self.ids != Some(ids) || self.is_used.len() != count {
            self.is_used = read_selection(ids, holder, count)?;
            self.ids = Some(ids);
        }
        let mut start = 0;
        for run in self.is_used.chunk_by(|a, b| a == b) {
            let end = start + run.len() * expert_size;
            if run[0] {
                let size = (end + expert_size.min(OVERREAD)).min(source.byte_len()) - start;
                // SAFETY: the range lies in the weights, which are in host memory and do not change.
                unsafe { to.queue_upload(copy, source.data().add(start), Region::run(start, size)) };
            }
            start = end;
        }
        Ok(())
    }
}

fn read_selection(ids: Tensor, holder: Backend, count: usize) -> Result<Vec<bool>, Status> {
    let mut words = try_vec(iter::repeat_n(0i32, ids.byte_len().div_ceil(size_of::<i32>())))?;
    // SAFETY: the vector covers the tensor, and outlives the wait.
    unsafe { holder.queue_download(ids, words.as_mut_ptr().cast(), Region::run(0, ids.byte_len())) };
    holder.synchronize();
    let mut is_used = try_vec(iter::repeat_n(false, count))?;
    let [slot_stride, token_stride, ..] = ids.strides().map(|bytes| bytes / size_of::<i32>());
    for token in 0..ids.dim(1) as usize {
        for slot in 0..ids.dim(0) as usize {
            let id = words[token * token_stride + slot * slot_stride];
            if cfg!(optional_ids) && id == -1 {
                continue;
            }
            *is_used.get_mut(id as usize).ok_or_else(|| {
                log!(Error, "{}: {ids} picks expert {id} of {count}", Op::MulMatId);
                Status::Failed
            })? = true;
        }
    }
    Ok(is_used)
}
