//! The plain kernels, which take one token and one row of state at a time, in any size and layout.

use crate::error::ensure_fit;
use crate::ops::lanes::{dot_in, update};
use crate::ops::{Op, check_choices, softplus};
use crate::rows::Stage;
use crate::simd::math::exp;
use crate::simd::{Floats, Simd, dispatch};
use crate::work::Work;
use crate::{Node, Result, View};
use std::array;

pub fn run(work: &Work, node: Node) -> Result {
    fn sources<const N: usize>(node: Node<'_>) -> [&View; N] {
        array::from_fn(|index| node.source(index))
    }
    match *node.op {
        Op::SelectiveScan => selective_scan(work, sources(node), node.optional_source(6), node.dst),
        Op::Rwkv6 => rwkv6(work, sources(node), node.dst),
        Op::Rwkv7 => rwkv7(work, sources(node), node.dst),
        Op::GatedLinearAttention { scale } => gated_linear_attention(work, scale, sources(node), node.dst),
        Op::GatedDeltaNet { oldest_first } => gated_delta_net(work, oldest_first, sources(node), node.dst),
        _ => unreachable!("the op has no state"),
    }
}

/// One token of one head. `index` is the head, the token and the sequence.
struct Step<'a> {
    index: [usize; 3],
    /// A row for each element of the output, or for RWKV 6 and gated attention a column.
    state: &'a mut [f32],
    out: &'a mut [f32],
    /// Scratch as long as the output.
    spare: &'a mut [f32],
}

/// Runs `step` over outputs of `shape`, which is elements, heads, tokens and sequences.
fn scan<'a>(
    work: &Work,
    shape: [usize; 4],
    (state_len, oldest_first): (usize, bool),
    states_of: &(dyn Fn(usize) -> &'a [f32] + Sync),
    dst: &View,
    step: &(dyn Fn(Step) + Sync),
) -> Result {
    let (isa, [len, heads, tokens, sequences]) = (work.isa, shape);
    let outputs = dst.part(0, shape)?;
    let kept = (dst.element_count() - outputs.element_count()) / (state_len * heads * sequences);
    let states = dst.part(outputs.element_count(), [state_len, heads, sequences, kept])?;
    let slot = |age| if oldest_first { kept - 1 - age } else { age };
    work.rows(&states.narrowed(3, slot(0)..slot(0) + 1)).cost(4 * tokens).spare(2 * len).each(|state, [], at| {
        let ([head, sequence, _], (out, spare)) = (at.index, at.spare.split_at_mut(len));
        state.copy_from_slice(&states_of(sequence)[head * state_len..][..state_len]);
        for token in 0..tokens {
            let (index, age) = ([head, token, sequence], tokens - 1 - token);
            step(Step { index, state, out, spare });
            outputs.write_row(isa, index, out);
            if (1..kept).contains(&age) {
                states.write_row(isa, [head, sequence, slot(age)], state);
            }
        }
    })
}

/// For layers with square states, whose operands list the tokens of all sequences along one dimension.
fn scan_flat<const N: usize>(
    work: &Work,
    operands: [&View; N],
    initial: &View,
    dst: &View,
    step: impl Fn(Step, [&[f32]; N]) + Sync,
) -> Result {
    let [len, heads, all_tokens, _] = operands[0].shape();
    let (sequence_len, stage) = (len * len * heads, Stage::new(work, dst));
    let initial = stage.values(initial)?;
    let sequences = initial.len() / sequence_len;
    let tokens = all_tokens / sequences;
    ensure_fit(tokens * sequences == all_tokens)?;
    let mut values: [&[f32]; N] = [&[]; N];
    for (values, operand) in values.iter_mut().zip(operands) {
        *values = stage.values(operand)?;
    }
    scan(
        work,
        [len, heads, tokens, sequences],
        (len * len, false),
        &|sequence| &initial[sequence * sequence_len..],
        dst,
        &|at| {
            let [head, token, sequence] = at.index;
            let start = ((sequence * tokens + token) * heads + head) * len;
            step(at, values.map(|values| &values[start..][..len]));
        },
    )
}

fn rwkv6(work: &Work, [key, value, receptance, bonus, decay, state]: [&View; 6], dst: &View) -> Result {
    let (isa, stage) = (work.isa, Stage::new(work, dst));
    let bonus = stage.values(bonus)?;
    ensure_fit(bonus.len() == key.row_len() * key.shape()[1])?;
    scan_flat(
        work,
        [key, value, receptance, decay],
        state,
        dst,
        |Step { index, state, out, .. }, [key, value, receptance, decay]| {
            let bonus = &bonus[index[0] * out.len()..];
            out.fill(0.0);
            dispatch!(isa, s => for (i, row) in state.chunks_exact_mut(value.len()).enumerate() {
                let (key, boosted) = (s.splat(key[i]), s.splat(key[i] * bonus[i]));
                update!(s, out, [row, value], |y, state, value| value.mul_add(boosted, state).mul_add(s.splat(receptance[i]), y));
                update!(s, row, [value], |state, value| state.mul_add(s.splat(decay[i]), value * key));
            })
        },
    )
}

fn gated_linear_attention(work: &Work, scale: f32, [key, value, query, gate, state]: [&View; 5], dst: &View) -> Result {
    let isa = work.isa;
    scan_flat(work, [key, value, query, gate], state, dst, |Step { state, out, .. }, [key, value, query, gate]| {
        out.fill(0.0);
        dispatch!(isa, s => for (i, row) in state.chunks_exact_mut(value.len()).enumerate() {
            let (key, gate, query) = (s.splat(key[i]), s.splat(gate[i]), s.splat(query[i] * scale));
            update!(s, row, [value], |state, value| state.mul_add(gate, value * key));
            update!(s, out, [row], |y, state| state.mul_add(query, y));
        })
    })
}

fn rwkv7(work: &Work, [operands @ .., state]: [&View; 7], dst: &View) -> Result {
    let isa = work.isa;
    scan_flat(work, operands, state, dst, |Step { state, out, .. }, [receptance, decay, key, value, a, b]| {
        dispatch!(isa, s => for ((row, out), &value) in state.chunks_exact_mut(key.len()).zip(out).zip(value) {
            let recalled = s.splat(dot_in(s, row, a));
            update!(s, row, [decay, key, b], |state, decay, key, b| b.mul_add(recalled, state.mul_add(decay, key * s.splat(value))));
            *out = dot_in(s, row, receptance);
        })
    })
}

/// `gate` is the logarithm of the decay, one for each head or one for each element of a key.
fn gated_delta_net(
    work: &Work,
    oldest_first: bool,
    [query, key, value, gate, beta, state]: [&View; 6],
    dst: &View,
) -> Result {
    let (isa, shape @ [len, heads, tokens, sequences]) = (work.isa, value.shape());
    let repeats = |[own_len, _, own_tokens, own_sequences]: [usize; 4]| {
        [own_len, own_tokens] == [len, tokens] && sequences.is_multiple_of(own_sequences)
    };
    ensure_fit(repeats(query.shape()) && repeats(key.shape()))?;
    ensure_fit(gate.shape()[1..] == shape[1..] && beta.shape()[1..] == shape[1..])?;
    let stage = Stage::new(work, dst);
    let (initial, scale) = (stage.values(state)?, 1.0 / (len as f32).sqrt());
    let (query_group, key_group) = (sequences / query.shape()[3], sequences / key.shape()[3]);
    let (query, key, value) = (stage.rows(query)?, stage.rows(key)?, stage.rows(value)?);
    let (gate, beta) = (stage.rows(gate)?, stage.rows(beta)?);
    scan(work, shape, (len * len, oldest_first), &|sequence| &initial[sequence * len * len * heads..], dst, &|step| {
        let Step { index: index @ [head, token, sequence], state, out, spare: decay } = step;
        let (query, key) = (
            query.repeated_row([head, token, sequence / query_group]),
            key.repeated_row([head, token, sequence / key_group]),
        );
        let (value, beta) = (value.row(index), beta.row(index)[0]);
        match gate.row(index) {
            [gate] => decay.fill(gate.exp()),
            gates => decay.iter_mut().zip(gates).for_each(|(decay, gate)| *decay = gate.exp()),
        }
        dispatch!(isa, s => for ((row, out), value) in state.chunks_exact_mut(len).zip(out).zip(value) {
            update!(s, row, [decay], |state, decay| state * decay);
            let correction = s.splat((value - dot_in(s, row, key)) * beta);
            update!(s, row, [key], |state, key| key.mul_add(correction, state));
            *out = dot_in(s, row, query) * scale;
        })
    })
}

/// Mamba's selective scan. `a` has one rate for each head, or one for each element of a row of the state.
///
/// Each sequence starts from the state that `ids` names, or without them from its own.
fn selective_scan(work: &Work, [states, x, dt, a, b, c]: [&View; 6], ids: Option<&View>, dst: &View) -> Result {
    let (isa, [depth, len, heads, slots]) = (work.isa, states.shape());
    ids.map_or(ensure_fit(slots == x.shape()[3]), |ids| check_choices(ids, slots))?;
    ensure_fit(heads.is_multiple_of(b.shape()[1]))?;
    let group = heads / b.shape()[1];
    let stage = Stage::new(work, dst);
    let states = stage.values(states)?;
    let slot =
        |sequence| ids.map_or(Ok(sequence), |ids| ids.choice([sequence, 0, 0], slots)).expect("the ids were checked");
    let states_of = |sequence| &states[slot(sequence) * depth * len * heads..];
    let (shape, x, dt) = (x.shape(), stage.rows(x)?, stage.rows(dt)?);
    let (a, b, c) = (stage.rows(a)?, stage.rows(b)?, stage.rows(c)?);
    scan(work, shape, (depth * len, false), &states_of, dst, &|step| {
        let Step { index: index @ [head, token, sequence], state, out, .. } = step;
        let (x, dt, a) = (x.row(index), softplus(dt.row([token, sequence, 0])[head]), a.row([head, 0, 0]));
        let (b, c) = (b.row([head / group, token, sequence]), c.row([head / group, token, sequence]));
        let shared_decay = if let [a] = a { Some((dt * a).exp()) } else { None };
        dispatch!(isa, s => for ((row, out), x) in state.chunks_exact_mut(depth).zip(out).zip(x) {
            let input = s.splat(x * dt);
            match shared_decay {
                Some(decay) => update!(s, row, [b], |state, b| state.mul_add(s.splat(decay), b * input)),
                None => update!(s, row, [a, b], |state, a, b| state.mul_add(exp(s, a * s.splat(dt)), b * input)),
            }
            *out = dot_in(s, row, c);
        })
    })
}

/// The short convolution over time that comes before a scan. Each row of `src` is one channel's history.
pub fn causal_conv(work: &Work, src: &View, kernels: &View, dst: &View) -> Result {
    let (history, taps, channels) = (src.row_len(), kernels.row_len(), dst.row_len());
    let stage = Stage::new(work, dst);
    let (src, kernels) = (stage.values(src)?, stage.values(kernels)?);
    work.rows(dst).cost(4 * taps).each(|out, [], at| {
        let [token, sequence, _] = at.index;
        let histories = src[sequence * channels * history..].chunks_exact(history);
        for ((out, history), kernel) in out.iter_mut().zip(histories).zip(kernels.chunks_exact(taps)) {
            *out = history[token..].iter().zip(kernel).map(|(x, weight)| x * weight).sum();
        }
    })
}
