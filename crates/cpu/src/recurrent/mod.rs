//! Recurrent layers, in which each head carries a matrix of state from token to token.
//!
//! A result holds every token's output and then every sequence's final state. Any room after that is for the states
//! one token earlier, two tokens earlier and so on, which let a caller take tokens back. Or they are kept oldest first.
//!
//! | Kernel | Takes |
//! |---|---|
//! | [`chunks`] | The prompts of Mamba-2, and of a delta net with one gate for each head |
//! | [`by_rows`] | Their other tokens, a delta net with a gate for each element, and RWKV 7 |
//! | [`by_columns`] | RWKV 6 and gated linear attention |
//! | [`channels`] | The first Mamba |
//! | [`reference`] | Sizes that are not whole vectors |

mod by_columns;
mod by_rows;
mod channels;
mod chunks;
mod conv;
mod layer;
mod reference;
mod squares;
mod strip;
#[cfg(test)]
mod tests;
mod wide;

pub use conv::{ShortConv, causal_conv, short_conv};

use crate::error::ensure_fit;
use crate::ops::{Op, copy};
use crate::rows::Stage;
use crate::work::Work;
use crate::{Error, Node, Result, View};
use layer::{Layer, Rule, Sizes};
use rggml_quant::Type;
use wide::WIDTH;

/// The operand that holds the initial states.
pub fn state_slot(op: &Op) -> Option<usize> {
    match op {
        Op::SelectiveScan => Some(0),
        Op::GatedLinearAttention { .. } => Some(4),
        Op::Rwkv6 | Op::GatedDeltaNet { .. } => Some(5),
        Op::Rwkv7 => Some(6),
        _ => None,
    }
}

/// The contiguous part of the node's result that holds the final states, if it keeps no earlier ones.
pub fn final_states(node: Node) -> Option<View> {
    let sizes = Sizes::of(node)?;
    let (start, shape) = (sizes.output_count(), [sizes.state_len(), sizes.heads, sizes.sequences, 1]);
    let states = node.dst.part(start, shape).ok()?;
    (states.ty() == Type::F32 && start + states.element_count() == node.dst.element_count()).then_some(states)
}

/// Runs a node that has a [`state_slot`].
///
/// With `keep_in`, the effect is that of then copying the [`final_states`] there, except that they may be left out of
/// the result. It is contiguous, and lies apart from the result and from every operand but the initial states.
pub fn run(work: &Work, node: Node, keep_in: Option<&View>) -> Result {
    let mut last_copy = None;
    if let Some(keep_in) = keep_in {
        let finals = final_states(node).ok_or(Error::Unsupported("the result has no single set of final states"))?;
        ensure_fit(keep_in.element_count() == finals.element_count())?;
        last_copy = Some((finals, keep_in.reshaped(finals.shape())?));
    }
    let stage = Stage::new(work, node.dst);
    match if work.use_reference { None } else { Layer::new(&stage, node)? } {
        Some(mut layer) => {
            last_copy.take_if(|(_, keep_in)| layer.keep_states_in(keep_in));
            run_tuned(work, &layer)?;
        }
        None => {
            work.name_kernel("reference");
            reference::run(work, node)?;
        }
    }
    last_copy.map_or(Ok(()), |(finals, keep_in)| copy(work, &finals, &keep_in))
}

/// Shares out the heads, and gives each thread's to the kernels in bands that have the same keys and queries.
fn run_tuned(work: &Work, layer: &Layer) -> Result {
    let (isa, sizes @ Sizes { depth, heads, tokens, sequences, .. }) = (work.isa, layer.sizes);
    let chunked = chunks::token_count(layer);
    let (name, widest_band, scratch_len) = match layer.rule {
        Rule::Mamba1 => ("channels", channels::BAND, 0),
        Rule::Rwkv6 | Rule::GatedAttention => ("by columns", 1, 0),
        _ if chunked > 0 => ("chunks", chunks::widest_band(layer), chunks::scratch_len(layer)),
        _ => ("by rows", 1, 2 * depth),
    };
    work.name_kernel(name);
    // Narrow heads are handed out several at a time, so that threads seldom write the same cache line.
    let (count, together) = (heads * sequences, WIDTH.div_ceil(sizes.len));
    // Understated, for fewer and longer claims: in generation a head takes hardly longer than claiming it.
    let cost = (together * tokens * sizes.state_len()).div_ceil(4);
    work.split_with(count.div_ceil(together), cost, scratch_len, |items, scratch| {
        let (mut next, end) = (items.start * together, count.min(items.end * together));
        while next < end {
            let (first, sequence) = (next % heads, next / heads);
            let width = widest_band.min(end - next).min(layer.group - first % layer.group);
            let band = first..first + width;
            next += width;
            match layer.rule {
                Rule::Mamba1 => channels::run(isa, layer, band, sequence),
                Rule::Rwkv6 | Rule::GatedAttention => by_columns::run(isa, layer, &layer.head(first, sequence)),
                Rule::Mamba2 | Rule::Delta | Rule::Rwkv7 => {
                    if chunked > 0 {
                        chunks::run(isa, layer, band.clone(), sequence, scratch);
                    }
                    band.for_each(|head| by_rows::run(isa, layer, &layer.head(head, sequence), chunked, scratch));
                }
            }
        }
    })
}
