//! The five ops in one form, which the tuned kernels share.
//!
//! A head's state has `depth` floats for each of the `len` elements of its output. A token decays the state, adds its
//! value along its key, and reads its output along its query. Mamba calls these three x, B and C.

use super::state_slot;
use super::wide::WIDTH;
use crate::ops::{Op, check_choices, softplus};
use crate::rows::Stage;
use crate::{Node, Result, View};
use rggml_quant::Type;
use std::marker::PhantomData;
use std::slice;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub depth: usize,
    pub len: usize,
    pub heads: usize,
    pub tokens: usize,
    pub sequences: usize,
}

impl Sizes {
    /// None of them is 0.
    pub fn of(node: Node) -> Option<Sizes> {
        let states = node.source(state_slot(node.op)?);
        if node.sources.iter().flatten().any(View::is_empty) {
            return None;
        }
        let (depth, [len, heads, tokens, sequences]) = match node.op {
            Op::SelectiveScan => (states.row_len(), node.source(1).shape()),
            Op::GatedDeltaNet { .. } => (node.source(2).row_len(), node.source(2).shape()),
            _ => {
                let [len, heads, all_tokens, _] = node.source(0).shape();
                let sequences = states.element_count() / (len * len * heads);
                if !all_tokens.is_multiple_of(sequences) {
                    return None;
                }
                (len, [len, heads, all_tokens / sequences, sequences])
            }
        };
        Some(Sizes { depth, len, heads, tokens, sequences })
    }

    pub fn state_len(&self) -> usize {
        self.depth * self.len
    }

    pub fn output_count(&self) -> usize {
        self.len * self.heads * self.tokens * self.sequences
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// A rate of decay for each element of a key.
    Mamba1,
    /// One rate for each head.
    Mamba2,
    Delta,
    Rwkv6,
    Rwkv7,
    GatedAttention,
}

/// Each operand has rows of `f32` for heads, tokens and sequences, and lies apart from all that is written.
pub struct Layer<'a> {
    pub rule: Rule,
    pub sizes: Sizes,
    /// How many neighbouring heads have the same keys and queries.
    pub group: usize,
    /// The factor of every output.
    pub scale: f32,
    /// How many of the last states the result holds.
    pub kept: usize,
    oldest_first: bool,
    key: View,
    query: View,
    pub value: View,
    /// Mamba's rates, which are the same for all tokens; a delta net's logarithms; or the factors themselves.
    pub decay: View,
    /// Mamba's step before its softplus, a delta net's beta, RWKV 6's bonus, or RWKV 7's b.
    pub gain: View,
    /// RWKV 7's a.
    probe: View,
    initial: View,
    ids: Option<View>,
    pub outputs: View,
    /// A row for each head, sequence and kept state.
    states: View,
    stage: PhantomData<&'a [f32]>,
}

impl<'a> Layer<'a> {
    /// None for what is left to the plain kernels: odd sizes, and operands that do not fit, which they report.
    pub fn new(stage: &'a Stage, node: Node) -> Result<Option<Layer<'a>>> {
        let (Some(sizes), Some(slot)) = (Sizes::of(node), state_slot(node.op)) else { return Ok(None) };
        let (Sizes { depth, len, heads, tokens, sequences }, dst) = (sizes, node.dst);
        let (rule, scale, [key, query, value, decay, gain, probe]) = match *node.op {
            Op::SelectiveScan if node.source(3).row_len() == 1 => (Rule::Mamba2, 1.0, [4, 5, 1, 3, 2, 4]),
            Op::SelectiveScan => (Rule::Mamba1, 1.0, [4, 5, 1, 3, 2, 4]),
            Op::GatedDeltaNet { .. } => (Rule::Delta, 1.0 / (len as f32).sqrt(), [1, 0, 2, 3, 4, 1]),
            Op::Rwkv6 => (Rule::Rwkv6, 1.0, [0, 2, 1, 4, 3, 0]),
            Op::GatedLinearAttention { scale } => (Rule::GatedAttention, scale, [0, 2, 1, 3, 0, 0]),
            _ => (Rule::Rwkv7, 1.0, [2, 0, 3, 1, 5, 4]),
        };
        let (shape, all_states) = ([len, heads, tokens, sequences], sizes.state_len() * heads * sequences);
        let kept = dst.element_count().saturating_sub(sizes.output_count()) / all_states;
        let is_whole = depth.is_multiple_of(WIDTH) && (len.is_multiple_of(4) || rule == Rule::Mamba1);
        if !is_whole || kept == 0 || !dst.has_f32_rows() {
            return Ok(None);
        }

        let is_mamba = matches!(rule, Rule::Mamba1 | Rule::Mamba2);
        let operand = |slot: usize| {
            let view = node.source(slot);
            match rule {
                Rule::Rwkv6 if slot == gain => stage.packed(view, Type::F32)?.reshaped([len, heads, 1, 1]),
                Rule::Rwkv6 | Rule::Rwkv7 | Rule::GatedAttention => stage.packed(view, Type::F32)?.reshaped(shape),
                _ if view.has_f32_rows() && !view.overlaps(dst) => Ok(*view),
                _ => stage.packed(view, Type::F32),
            }
        };
        if rule == Rule::Rwkv6 && node.source(gain).element_count() != len * heads {
            return Ok(None);
        }
        let (key, query, value, decay) = (operand(key)?, operand(query)?, operand(value)?, operand(decay)?);
        let gain = match rule {
            Rule::GatedAttention => key,
            _ if is_mamba => operand(gain)?.permuted([3, 0, 1, 2]),
            _ => operand(gain)?,
        };
        let probe = if rule == Rule::Rwkv7 { operand(probe)? } else { key };
        let initial = stage.packed(node.source(slot), Type::F32)?;
        let ids = node.optional_source(6).filter(|_| is_mamba).map(|ids| stage.apart(ids)).transpose()?;

        let repeats = |[own_depth, _, own_tokens, own_sequences]: [usize; 4]| {
            [own_depth, own_tokens] == [depth, tokens] && sequences.is_multiple_of(own_sequences)
        };
        let (groups, gates) = (key.shape()[1], [1, heads, tokens, sequences]);
        let fits = match rule {
            _ if is_mamba => {
                let shares = key.shape() == query.shape() && heads.is_multiple_of(groups);
                shares && gain.shape() == gates && decay.shape()[1] == heads && initial.shape()[1..3] == [len, heads]
            }
            Rule::Delta => gain.shape() == gates && decay.shape()[1..] == gates[1..],
            _ => true,
        };
        let slots = initial.element_count() / (sizes.state_len() * heads);
        let has_states = ids.map_or(slots == sequences, |ids| ids.row_len() == sequences);
        let has_vectors = repeats(key.shape()) && repeats(query.shape()) && [1, depth].contains(&decay.row_len());
        if !(fits && has_states && has_vectors) {
            return Ok(None);
        }
        ids.map_or(Ok(()), |ids| check_choices(&ids, slots))?;
        Ok(Some(Layer {
            rule,
            sizes,
            group: if is_mamba { heads / groups } else { 1 },
            scale,
            kept,
            oldest_first: matches!(node.op, Op::GatedDeltaNet { oldest_first: true }),
            key,
            query,
            value,
            decay,
            gain,
            probe,
            initial: initial.reshaped([sizes.state_len(), heads, slots, 1])?,
            ids,
            outputs: dst.part(0, shape)?,
            states: dst.part(sizes.output_count(), [sizes.state_len(), heads, sequences, kept])?,
            stage: PhantomData,
        }))
    }

    /// Sends the final states to `target`, which has their shape, unless that would overwrite one that is yet to be read.
    pub fn keep_states_in(&mut self, target: &View) -> bool {
        let is_safe = |sequence: usize| {
            let slot = self.initial_slot(sequence);
            let initial = self.initial.narrowed(2, slot..slot + 1);
            initial.data() == target.row_ptr([0, sequence, 0]) || !initial.overlaps(target)
        };
        let is_taken = target.has_f32_rows() && (0..self.sizes.sequences).all(is_safe);
        if is_taken {
            self.states = *target;
        }
        is_taken
    }

    fn initial_slot(&self, sequence: usize) -> usize {
        let choice = |ids: View| ids.choice([sequence, 0, 0], self.initial.shape()[2]).expect("the ids were checked");
        self.ids.map_or(sequence, choice)
    }

    /// The state after `done` tokens. Those of a sequence's heads follow each other.
    ///
    /// A state that is not to be kept lies where the final one will. So from one token to the next, a state either
    /// stays where it is or moves to memory that lies apart.
    pub fn state(&self, head: usize, sequence: usize, done: usize) -> *mut f32 {
        if done == 0 {
            return self.initial.row_ptr([head, self.initial_slot(sequence), 0]).cast();
        }
        let age = Some(self.sizes.tokens - done).filter(|&age| age < self.kept).unwrap_or(0);
        self.states.row_ptr([head, sequence, if self.oldest_first { self.kept - 1 - age } else { age }]).cast()
    }

    pub fn head(&self, index: usize, sequence: usize) -> Head<'_> {
        let track = |view: &View, head: usize| {
            let [len, heads, tokens, sequences] = view.shape();
            let sequence = if sequences == 1 { 0 } else { sequence / (self.sizes.sequences / sequences) };
            let first = view.row_ptr([if head < heads { head } else { head % heads }, 0, sequence]);
            let stride = if tokens == 1 { 0 } else { view.strides()[2] };
            Track { first, stride, len, tokens: self.sizes.tokens, layer: PhantomData }
        };
        Head {
            index,
            sequence,
            has_next: index + 1 < self.sizes.heads,
            key: track(&self.key, index / self.group),
            query: track(&self.query, index / self.group),
            probe: track(&self.probe, index / self.group),
            value: track(&self.value, index),
            decay: track(&self.decay, index),
            gain: track(&self.gain, index),
            output: track(&self.outputs, index),
        }
    }

    /// A token's factor of decay and the weight of its value, where a head has one of each.
    pub fn gates(&self, head: &Head, token: usize) -> (f32, f32) {
        let (decay, gain) = (head.decay.at(token)[0], head.gain.at(token)[0]);
        if self.rule == Rule::Delta {
            return (decay.exp(), gain);
        }
        let step = softplus(gain);
        ((step * decay).exp(), step)
    }
}

/// One head of one sequence.
pub struct Head<'a> {
    pub index: usize,
    pub sequence: usize,
    /// Whether another head's state follows. Fetching past the last would take lines from a thread that is writing them.
    pub has_next: bool,
    pub key: Track<'a>,
    pub query: Track<'a>,
    pub value: Track<'a>,
    pub decay: Track<'a>,
    pub gain: Track<'a>,
    pub probe: Track<'a>,
    output: Track<'a>,
}

impl Head<'_> {
    /// Where a token's `len` outputs go.
    #[inline(always)]
    pub fn output(&self, token: usize) -> *mut f32 {
        self.output.start(token)
    }
}

/// A head's row of an operand, for each token.
pub struct Track<'a> {
    first: *mut u8,
    stride: usize,
    len: usize,
    tokens: usize,
    layer: PhantomData<&'a [f32]>,
}

impl<'a> Track<'a> {
    #[inline(always)]
    fn start(&self, token: usize) -> *mut f32 {
        assert!(token < self.tokens);
        self.first.wrapping_add(token.wrapping_mul(self.stride)).cast()
    }

    #[inline(always)]
    pub fn at(&self, token: usize) -> &'a [f32] {
        // SAFETY: the row lies in an operand of the layer, which nothing writes.
        unsafe { slice::from_raw_parts(self.start(token), self.len) }
    }
}
