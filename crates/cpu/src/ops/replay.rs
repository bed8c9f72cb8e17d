//! A delta net that first takes in tokens which an earlier batch left pending.
//!
//! A caller that may have to take tokens back keeps the state from before them. It then replays those that it accepted.

use super::{Op, copy};
use crate::error::ensure_fit;
use crate::rows::Stage;
use crate::work::Work;
use crate::{Node, Result, View, recurrent};
use rggml_quant::Type;

/// After the plain op's six operands come the pending keys, values, gates followed by betas, and how many of those
/// tokens each sequence replays. With `keeps_replayed`, the result ends with the state before the new tokens.
pub fn delta_net(work: &Work, keeps_replayed: bool, operands: [&View; 10], dst: &View) -> Result {
    let [query, key, value, gate, beta, initial, keys, values, gates, counts] = operands;
    let ([len, heads, tokens, sequences], pending) = (value.shape(), keys.shape()[2]);
    ensure_fit(
        keys.shape()[3] == sequences
            && values.shape() == [len, heads, pending, sequences]
            && gates.shape()[1..] == [heads, 2 * pending, sequences]
            && initial.shape() == [len, len, heads, sequences],
    )?;
    let scan = |operands: [View; 6], dst: &View, keep_in: Option<View>| {
        let node = Node { op: &Op::GatedDeltaNet { oldest_first: false }, dst, sources: &operands.map(Some) };
        recurrent::run(work, node, keep_in.as_ref())
    };

    let (stage, counts) = (Stage::new(work, dst), counts.reshaped([sequences, 1, 1, 1])?);
    let replayed = stage.tensor(Type::F32, initial.shape())?;
    let room = stage.tensor(Type::F32, [len * heads, pending + len, 1, 1])?;
    for sequence in 0..sequences {
        let count = counts.choice([sequence, 0, 0], pending + 1)?;
        let [before, after] = [initial, &replayed].map(|states| states.narrowed(3, sequence..sequence + 1));
        if count == 0 {
            copy(work, &before, &after)?;
            continue;
        }
        let from =
            |view: &View, first: usize| view.narrowed(3, sequence..sequence + 1).narrowed(2, first..first + count);
        let (key, beta) = (from(keys, 0), from(gates, pending).narrowed(0, 0..1));
        // Their outputs were given the first time, so the keys serve as queries.
        let operands = [key, key, from(values, 0), from(gates, 0), beta, before];
        scan(operands, &room.narrowed(1, 0..count + len), Some(after))?;
    }
    scan([*query, *key, *value, *gate, *beta, replayed], dst, None)?;
    if keeps_replayed {
        copy(work, &replayed, &dst.part(len * heads * tokens * sequences, replayed.shape())?)?;
    }
    Ok(())
}
