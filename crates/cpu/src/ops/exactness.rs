//! The ops that build on others, against their formulas in `f64`, on every instruction set.

use super::{indexed_attention, replay, unary};
use crate::attention::Params;
use crate::testing::{Tensor, assert_close, run};
use crate::work::Work;
use crate::{Isa, Node, View};
use rggml_quant::Type::{F16, F32, I32};

#[track_caller]
fn assert_matches(exact: &[f64], shape: [usize; 4], op: impl Fn(&Work, &View)) {
    let exact = Vec::from_iter(exact.iter().map(|&value| value as f32));
    for isa in Isa::available() {
        let dst = Tensor::garbage(F32, shape);
        run(isa, 2, false, |work| op(work, dst.view()));
        assert_close(isa.name(), &dst.values(), &exact, 1e-5);
    }
}

fn widened(tensor: &Tensor) -> Vec<f64> {
    tensor.values().into_iter().map(f64::from).collect()
}

fn integers([len, rows]: [usize; 2], value: impl Fn(usize, usize) -> i32) -> Tensor {
    let mut tensor = Tensor::garbage(I32, [len, rows, 1, 1]);
    for row in 0..rows {
        let values = Vec::from_iter((0..len).map(|i| value(i, row)));
        tensor.row_bytes([row, 0, 0]).copy_from_slice(bytemuck::cast_slice(&values));
    }
    tensor
}

/// Each size is a tensor of its own, so that the error is relative to its small slopes.
#[test]
fn the_slope_of_the_sigmoid() {
    for centre in [0.0, 12.0, -30.0, 80.0] {
        let (gradient, x) = (
            Tensor::random(F32, [37, 1, 1, 1], 1),
            Tensor::from_fn(F32, [37, 1, 1, 1], |[i, ..]| centre + i as f32 / 9.0),
        );
        let slope = |x: f64| 0.25 / (x / 2.0).cosh().powi(2);
        let exact = Vec::from_iter(widened(&gradient).iter().zip(widened(&x)).map(|(gradient, x)| gradient * slope(x)));
        assert_matches(&exact, [37, 1, 1, 1], |work, dst| {
            unary::sigmoid_back(work, gradient.view(), x.view(), dst).unwrap()
        });
    }
}

#[test]
fn attention_to_listed_rows_with_indexed_biases() {
    let (len, heads, cells, cached, bin_count) = (32, 2, 21, 50, 5);
    let (row_of, bin_of) =
        (|cell: usize| cell * 7 % cached, |cell: usize, token: usize| (cell + 2 * token) % bin_count);
    for tokens in [1, 40] {
        let q = Tensor::random(F32, [len, tokens, heads, 1], 1);
        let [k, v] = [2, 3].map(|seed| Tensor::random(F16, [len, cached, 1, 1], seed));
        let (mask, table) =
            (Tensor::random(F16, [cells, tokens, 1, 1], 4), Tensor::random(F32, [bin_count, heads, tokens, 1], 5));
        let rows = integers([cells, 1], |cell, _| row_of(cell) as i32);
        let bins = integers([cells, tokens], |cell, token| bin_of(cell, token) as i32);
        let [queries, keys, values, masks, biases] = [&q, &k, &v, &mask, &table].map(widened);
        let mut exact = Vec::new();
        for (token, head) in (0..tokens).flat_map(|token| (0..heads).map(move |head| (token, head))) {
            let weights = Vec::from_iter((0..cells).map(|cell| {
                let dot: f64 =
                    (0..len).map(|i| queries[(head * tokens + token) * len + i] * keys[row_of(cell) * len + i]).sum();
                (0.5 * dot
                    + masks[token * cells + cell]
                    + biases[(token * heads + head) * bin_count + bin_of(cell, token)])
                .exp()
            }));
            let total: f64 = weights.iter().sum();
            exact.extend(
                (0..len).map(|i| {
                    (0..cells).map(|cell| weights[cell] * values[row_of(cell) * len + i]).sum::<f64>() / total
                }),
            );
        }
        let params = Params { scale: 0.5, max_bias: 0.0, softcap: 0.0 };
        let operands = [Some(&q), Some(&k), Some(&v), Some(&mask), None, Some(&rows), Some(&table), Some(&bins)];
        let (op, sources) =
            (&super::Op::FlashAttention(params), &operands.map(|tensor| tensor.map(|tensor| *tensor.view())));
        assert_matches(&exact, [len, heads, tokens, 1], |work, dst| {
            indexed_attention::attend(work, params, Node { op, dst, sources }).unwrap()
        });
    }
}

/// Of four pending tokens three are replayed, and then come two new ones.
#[test]
fn a_delta_net_that_replays() {
    const LEN: usize = 16;
    let vectors = |tokens, seed| Tensor::random(F32, [LEN, 1, tokens, 1], seed);
    let scalars = |values: &[f32]| Tensor::from_fn(F32, [1, 1, values.len(), 1], |[_, _, token, _]| values[token]);
    let tensors = [
        vectors(2, 1),
        vectors(2, 2),
        vectors(2, 3),
        scalars(&[-0.3, -2.0]),
        scalars(&[0.2, 0.1]),
        Tensor::random(F32, [LEN, LEN, 1, 1], 4),
        vectors(4, 5),
        vectors(4, 6),
        scalars(&[-0.1, -0.7, -0.01, -9.0, 0.3, 0.05, 0.15, 0.9]),
    ];
    let [query, key, value, gate, beta, mut state, keys, values, gates] = tensors.each_ref().map(widened);
    let take_in = |state: &mut [f64], key: &[f64], value: &[f64], gate: f64, beta: f64| {
        for (row, value) in state.chunks_mut(LEN).zip(value) {
            let recalled: f64 = row.iter().zip(key).map(|(old, key)| old * gate.exp() * key).sum();
            row.iter_mut().zip(key).for_each(|(old, key)| *old = *old * gate.exp() + (value - recalled) * beta * key);
        }
    };
    (0..3).for_each(|i| take_in(&mut state, &keys[i * LEN..], &values[i * LEN..], gates[i], gates[4 + i]));
    let (replayed, mut outputs) = (state.clone(), Vec::new());
    for i in 0..2 {
        take_in(&mut state, &key[i * LEN..], &value[i * LEN..], gate[i], beta[i]);
        let read = |row: &[f64]| row.iter().zip(&query[i * LEN..]).map(|(state, query)| state * query).sum::<f64>();
        outputs.extend(state.chunks(LEN).map(|row| read(row) / (LEN as f64).sqrt()));
    }
    let counts = integers([1, 1], |_, _| 3);
    let operands = std::array::from_fn(|slot| tensors.get(slot).unwrap_or(&counts).view());
    for (keeps_replayed, kept) in [(false, state), (true, replayed)] {
        assert_matches(&[outputs.clone(), kept].concat(), [LEN, 2 + LEN, 1, 1], |work, dst| {
            replay::delta_net(work, keeps_replayed, operands, dst).unwrap()
        });
    }
}
