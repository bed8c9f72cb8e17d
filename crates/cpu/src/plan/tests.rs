//! Which steps each pattern makes, and that they give what their nodes do. `c_tests/rggml/fusion_random.c` has random graphs.

use super::upcoming;
use crate::ops::{Binary, Gate, Norm, Op, Rope, RopeMode, SoftMax, Unary, Window};
use crate::testing::{Tensor, assert_close};
use crate::{Executor, Graph, Isa, Readers, Settings, Timing, View};
use rggml_quant::Type::{self, F16, F32, I32, Q8_0};

/// A graph whose results are each in memory of their own, unless a test places them.
#[derive(Default)]
struct Builder {
    graph: Graph,
    tensors: Vec<Tensor>,
}

impl Builder {
    fn keep(&mut self, tensor: Tensor) -> View {
        self.tensors.push(tensor);
        *self.tensors[self.tensors.len() - 1].view()
    }

    fn random(&mut self, ty: Type, shape: [usize; 4]) -> View {
        self.keep(Tensor::random(ty, shape, self.tensors.len() as u64))
    }

    fn integers(&mut self, values: &[i32]) -> View {
        let mut tensor = Tensor::garbage(I32, [values.len(), 1, 1, 1]);
        tensor.row_bytes([0; 3]).copy_from_slice(bytemuck::cast_slice(values));
        self.keep(tensor)
    }

    fn node_at(&mut self, op: Op, dst: View, sources: &[View]) -> View {
        self.graph.push(op, dst, sources.iter().copied().map(Some)).unwrap();
        dst
    }

    fn node(&mut self, op: Op, shape: [usize; 4], sources: &[View]) -> View {
        let dst = self.keep(Tensor::garbage(F32, shape));
        self.node_at(op, dst, sources)
    }

    fn like(&mut self, op: Op, sources: &[View]) -> View {
        self.node(op, sources[0].shape(), sources)
    }

    fn product(&mut self, ty: Type, rows: usize, input: View) -> View {
        let weights = self.random(ty, [input.row_len(), rows, 1, 1]);
        self.node(Op::MulMat, [rows, input.shape()[1], 1, 1], &[weights, input])
    }

    /// Promises that only later nodes read each result but those that the test looks at.
    fn hide_all_but(&mut self, watched: &[View]) {
        for index in 0..self.graph.len() {
            let dst = *self.graph.node(index).dst;
            let reads =
                |later| self.graph.node(later).sources.iter().flatten().filter(|view| view.overlaps(&dst)).count();
            let (count, last) = (
                (index + 1..self.graph.len()).map(reads).sum(),
                (index + 1..self.graph.len()).rfind(|&i| reads(i) > 0),
            );
            if let Some(last) = last.filter(|_| !watched.iter().any(|view| view.overlaps(&dst))) {
                self.graph.set_readers(index, Readers { count, last });
            }
        }
    }
}

fn values(view: &View) -> Vec<f32> {
    let mut values = vec![0.0; view.element_count()];
    let rows = values.chunks_mut(view.row_len()).enumerate();
    rows.for_each(|(row, out)| view.read_row(Isa::PORTABLE, view.row_index(row), out));
    values
}

fn run(graph: &mut Graph, settings: Settings) -> Vec<Timing> {
    let mut timings = Vec::new();
    Executor::new(Default::default()).unwrap().run(graph, settings, &mut || false, Some(&mut timings)).unwrap();
    timings
}

fn run_one_at_a_time(graph: &Graph) {
    for node in (0..graph.len()).map(|index| graph.node(index)) {
        let mut alone = Graph::default();
        alone.push(*node.op, *node.dst, node.sources.iter().copied()).unwrap();
        run(&mut alone, Settings::new(2, Isa::best()));
    }
}

/// `build` gives the tensors to compare with those of a run of one node at a time.
#[track_caller]
fn check(steps: &[&[usize]], build: impl Fn(&mut Builder) -> Vec<View>) {
    let (mut fused, mut plain) = (Builder::default(), Builder::default());
    let (found, expected) = (build(&mut fused), build(&mut plain));
    fused.hide_all_but(&found);
    let timings = run(&mut fused.graph, Settings::new(2, Isa::best()));
    assert_eq!(Vec::from_iter(timings.iter().map(|timing| timing.nodes.to_vec())), steps);
    run_one_at_a_time(&plain.graph);
    for (i, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_close(&format!("tensor {i}"), &values(found), &values(expected), 1e-5);
    }
}

const RMS_NORM: Op = Op::Norm { norm: Norm::Rms, eps: 1e-5 };
const ADD: Op = Op::Binary(Binary::Add);
const MUL: Op = Op::Binary(Binary::Mul);

fn attention(b: &mut Builder, tokens: usize, result_on_queries: bool) -> [View; 2] {
    let (q, k, v) = (b.random(F32, [24, tokens, 4, 1]), b.random(F16, [24, 45, 2, 1]), b.random(F16, [45, 24, 2, 1]));
    let hidden = |[cell, token, ..]: [usize; 4]| if cell > token + 5 { f32::NEG_INFINITY } else { cell as f32 * 0.1 };
    let mask = b.keep(Tensor::from_fn(F32, [45, tokens, 1, 1], hidden));
    let scores = b.node(Op::MulMat, [45, tokens, 4, 1], &[k, q]);
    let scaled = b.like(Op::Unary(Unary::Scale { factor: 2.0, bias: 0.0 }), &[scores]);
    let weights = b.like(Op::SoftMax(SoftMax { scale: 0.3, max_bias: 4.0 }), &[scaled, mask]);
    let dst = if result_on_queries { q } else { b.random(F32, q.shape()) };
    [b.node_at(Op::MulMat, dst, &[v, weights]), weights]
}

#[test]
fn attention_is_one_step_wherever_its_result_lies() {
    for (tokens, result_on_queries) in [(1, false), (1, true), (50, false), (50, true)] {
        check(&[&[0, 1, 2, 3]], |b| attention(b, tokens, result_on_queries)[..1].to_vec());
    }
}

#[test]
fn one_query_on_a_long_cache_of_halves_goes_to_the_kernels_for_those() {
    let is_apart = crate::matmul::multiplies_halves(Settings::new(2, Isa::best()));
    check(if is_apart { &[&[0], &[1], &[2]] } else { &[&[0, 1, 2]] }, |b| {
        let (q, k, v) = (b.random(F32, [64, 1, 2, 1]), b.random(F16, [64, 200, 2, 1]), b.random(F16, [200, 64, 2, 1]));
        let scores = b.node(Op::MulMat, [200, 1, 2, 1], &[k, q]);
        let weights = b.like(Op::SoftMax(SoftMax { scale: 0.3, max_bias: 0.0 }), &[scores]);
        vec![b.node(Op::MulMat, [64, 1, 2, 1], &[v, weights])]
    });
}

#[test]
fn a_value_with_another_reader_is_written() {
    check(&[&[0, 1], &[2], &[3]], |b| attention(b, 3, false).to_vec());
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "no kernel rounds its input")]
fn a_feed_forward_layer_is_fused_around_its_products() {
    let few: &[&[usize]] = &[&[0, 1, 2], &[3, 4], &[5, 6]];
    for (tokens, steps) in [(1, few), (9, few), (40, &[&[0, 1, 2], &[3], &[4, 5], &[6]])] {
        check(steps, |b| {
            let (x, scale) = (b.random(F32, [96, tokens, 1, 1]), b.random(F32, [96, 1, 1, 1]));
            let norm = b.like(RMS_NORM, &[x]);
            let scaled = b.like(MUL, &[norm, scale]);
            let (gate, up) = (b.product(Q8_0, 320, scaled), b.product(Q8_0, 320, scaled));
            let hidden = b.like(Op::Glu { gate: Gate::Plain(Unary::Silu), swapped: false }, &[gate, up]);
            let down = b.product(Q8_0, 96, hidden);
            vec![b.like(ADD, &[down, x])]
        });
    }
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "no kernel rounds its input")]
fn a_chain_gives_each_expert_its_own_tokens() {
    const TOKENS: usize = 70;
    check(&[&[0, 1]], |b| {
        let (gate, up) = (b.random(F32, [320, 2, TOKENS, 1]), b.random(F32, [320, 2, TOKENS, 1]));
        let hidden = b.like(Op::Glu { gate: Gate::Plain(Unary::Silu), swapped: false }, &[gate, up]);
        let picks = Vec::from_iter((0..2 * TOKENS as i32).map(|place| place * 3 % 5));
        let (experts, ids) = (b.random(Q8_0, [320, 40, 5, 1]), b.integers(&picks).reshaped([2, TOKENS, 1, 1]).unwrap());
        vec![b.node(Op::MulMatId, [40, 2, TOKENS, 1], &[experts, hidden, ids])]
    });
}

#[test]
fn an_experts_bias_joins_its_product_or_a_chain_unless_an_id_is_skipped() {
    let cases: [(usize, i32, &[&[usize]]); 3] =
        [(1, 4, &[&[0, 1, 2]]), (30, 4, &[&[0], &[1, 2]]), (3, -1, &[&[0], &[1], &[2]])];
    for (tokens, first_pick, steps) in cases {
        check(steps, |b| {
            let picks = (0..2 * tokens as i32).map(|place| if place == 0 { first_pick } else { place * 3 % 5 });
            let ids = b.integers(&Vec::from_iter(picks)).reshaped([2, tokens, 1, 1]).unwrap();
            let (experts, input) = (b.random(Q8_0, [64, 700, 5, 1]), b.random(F32, [64, 1, tokens, 1]));
            let (biases, shares) = (b.random(F32, [700, 5, 1, 1]), b.random(F32, [1, 2, tokens, 1]));
            let product = b.node(Op::MulMatIdOrZero, [700, 2, tokens, 1], &[experts, input, ids]);
            let biased = b.like(Op::AddIdOrNothing, &[product, biases, ids]);
            vec![b.like(MUL, &[biased, shares])]
        });
    }
}

#[test]
fn a_result_on_a_products_input_ends_its_epilogue() {
    check(&[&[0, 1], &[2]], |b| {
        let (x, bias) = (b.random(F32, [64, 20, 1, 1]), b.random(F32, [64, 1, 1, 1]));
        let product = b.product(F16, 64, x);
        let biased = b.like(ADD, &[product, bias]);
        vec![b.node_at(Op::Unary(Unary::Gelu), x, &[biased])]
    });
}

#[test]
fn keys_are_normed_and_turned_into_the_cache_if_their_indices_rise() {
    let rope = Rope {
        mode: RopeMode::Halves,
        dims: 32,
        offset: 0,
        frequency_base: 1e4,
        frequency_scale: 1.0,
        magnitude: 1.0,
        extrapolation: 0.0,
        ramp: [0.0; 2],
        backwards: false,
    };
    for (ids, steps) in [([1, 2, 6], &[&[0, 1, 2][..]][..]), ([2, 5, 2], &[&[0], &[1], &[2]])] {
        check(steps, |b| {
            let (keys, cache) = (b.random(F32, [32, 4, 3, 1]), b.random(F16, [128, 8, 1, 1]));
            let (positions, ids) = (b.integers(&[7, 8, 9]), b.integers(&ids));
            let norm = b.like(RMS_NORM, &[keys]);
            let turned = b.like(Op::Rope(rope), &[norm, positions]);
            vec![b.node_at(Op::SetRows, cache, &[turned.reshaped([128, 3, 1, 1]).unwrap(), ids])]
        });
    }
}

#[test]
fn im2col_and_its_product_are_one_step() {
    let window = Window { rank: 2, stride: [2, 1, 1], padding: [1, 1, 0], ..Window::UNIT };
    check(&[&[0, 1]], |b| {
        let (kernels, image) = (b.random(F32, [3, 3, 4, 5]), b.random(F32, [12, 7, 4, 1]));
        let patches = b.node(Op::Im2Col(window), [36, 6, 7, 1], &[kernels, image]).reshaped([36, 42, 1, 1]).unwrap();
        vec![b.node(Op::MulMat, [42, 5, 1, 1], &[patches, kernels.reshaped([36, 5, 1, 1]).unwrap()])]
    });
    check(&[&[0, 1]], |b| {
        let (kernels, image) = (b.random(F32, [3, 3, 1, 4]), b.random(F32, [12, 7, 1, 4]));
        let patches = b.node(Op::Im2Col(window), [9, 6, 7, 4], &[kernels, image]).reshaped([9, 42, 4, 1]).unwrap();
        vec![b.node(Op::MulMat, [1, 42, 4, 1], &[kernels.reshaped([9, 1, 4, 1]).unwrap(), patches])]
    });
}

#[test]
fn recurrent_state_stays_in_its_cache() {
    for tokens in [1, 5] {
        check(&[&[0], &[1, 2, 4], &[3], &[5, 6]], |b| {
            let (histories, states, ids) =
                (b.random(F32, [3 * 32, 2, 1, 1]), b.random(F32, [512, 2, 1, 1]), b.integers(&[1]));
            let (input, kernels) = (b.random(F32, [32, tokens, 1, 1]), b.random(F32, [4, 32, 1, 1]));
            let history = b.node(Op::GetRows, [3 * 32, 1, 1, 1], &[histories, ids]).reshaped([3, 32, 1, 1]).unwrap();
            let joined = b.node(Op::Concat { dim: 0 }, [3 + tokens, 32, 1, 1], &[history, input.transposed()]);
            b.node_at(Op::Copy, histories.narrowed(1, 1..2), &[joined.narrowed(0, tokens..tokens + 3)]);
            let state = b.node(Op::GetRows, [512, 1, 1, 1], &[states, ids]).reshaped([16, 16, 2, 1]).unwrap();
            let x =
                b.node(Op::CausalConv, [32, tokens, 1, 1], &[joined, kernels]).reshaped([16, 2, tokens, 1]).unwrap();
            let (gate, beta) = (b.random(F32, [1, 2, tokens, 1]), b.random(F32, [1, 2, tokens, 1]));
            let scan = Op::GatedDeltaNet { oldest_first: false };
            let result = b.node(scan, [32, tokens + 16, 1, 1], &[x, x, x, gate, beta, state]);
            b.node_at(Op::Copy, states.narrowed(1, 1..2), &[result.part(32 * tokens, [512, 1, 1, 1]).unwrap()]);
            vec![histories, states]
        });
    }
}

#[test]
fn one_plan_serves_indices_that_suit_it_and_indices_that_do_not() {
    let build = |b: &mut Builder| {
        let (states, ids) = (b.random(F32, [32, 4, 1, 1]), b.integers(&[0, 0]));
        let gathered = b.node(Op::GetRows, [32, 2, 1, 1], &[states, ids]);
        let joined = b.node(Op::Concat { dim: 1 }, [32, 6, 1, 1], &[gathered, states]);
        let (cache, doubled) = (b.random(F32, [96, 4, 1, 1]), b.like(ADD, &[joined, joined]));
        (ids, b.node_at(Op::SetRows, cache, &[doubled.reshaped([96, 2, 1, 1]).unwrap(), ids]))
    };
    let (mut fused, mut plain) = (Builder::default(), Builder::default());
    let ((fused_ids, found), (plain_ids, expected)) = (build(&mut fused), build(&mut plain));
    fused.hide_all_but(&[found]);
    let (in_place, in_chain) = (["in place", "rows", "chain"], ["rows", "rows", "chain"]);
    let rounds: [([i32; 2], bool, &[&str]); 6] = [
        ([1, 2], false, &in_place),
        ([3, 0], false, &["rows"; 4]),
        ([2, 3], false, &in_place),
        ([0, 2], false, &in_chain),
        ([1, 2], false, &in_place),
        ([0, 1], true, &["reference"; 4]),
    ];
    for (ids, use_reference, kernels) in rounds {
        // SAFETY: each holds two `i32`, and no graph is running.
        [fused_ids, plain_ids].iter().for_each(|view| unsafe { view.data().cast::<[i32; 2]>().write_unaligned(ids) });
        let timings = run(&mut fused.graph, Settings { use_reference, ..Settings::new(2, Isa::best()) });
        assert_eq!(Vec::from_iter(timings.iter().map(|timing| timing.kernel)), kernels, "{ids:?}");
        run_one_at_a_time(&plain.graph);
        assert_eq!(values(&found), values(&expected), "{ids:?}");
    }
}

#[test]
fn histories_are_copied_out_if_the_new_ones_go_over_a_part_of_them() {
    check(&[&[0], &[1, 2, 3]], |b| {
        let (cache, ids) = (b.random(F32, [3 * 32, 3, 1, 1]), b.integers(&[0, 1]));
        let (input, kernels) = (b.random(F32, [32, 1, 2, 1]), b.random(F32, [4, 32, 1, 1]));
        let history = b.node(Op::GetRows, [3 * 32, 2, 1, 1], &[cache, ids]).reshaped([3, 32, 2, 1]).unwrap();
        let joined = b.node(Op::Concat { dim: 0 }, [4, 32, 2, 1], &[history, input.transposed()]);
        b.node_at(Op::Copy, cache.narrowed(1, 1..3), &[joined.narrowed(0, 1..4)]);
        vec![cache, b.node(Op::CausalConv, [32, 1, 2, 1], &[joined, kernels])]
    });
}

#[test]
fn a_convolution_does_not_run_ahead_onto_a_cache_that_is_yet_to_be_read() {
    check(&[&[0], &[1], &[2], &[3], &[4]], |b| {
        let (table, ids) = (b.random(F32, [32, 1, 1, 1]), b.integers(&[0]));
        let (history, input) = (b.random(F32, [3, 32, 1, 1]), b.random(F32, [32, 1, 1, 1]));
        let (kernels, other) = (b.random(F32, [4, 32, 1, 1]), b.random(F32, [32, 1, 1, 1]));
        let row = b.node(Op::GetRows, [32, 1, 1, 1], &[table, ids]);
        let joined = b.node(Op::Concat { dim: 0 }, [4, 32, 1, 1], &[history, input.transposed()]);
        b.node_at(Op::Copy, history, &[joined.narrowed(0, 1..4)]);
        let pair = b.node(Op::Concat { dim: 1 }, [32, 2, 1, 1], &[row, other]);
        vec![pair, b.node_at(Op::CausalConv, table, &[joined, kernels])]
    });
}

#[test]
fn the_next_weights_are_those_of_a_large_product_whose_experts_are_known() {
    let mut b = Builder::default();
    let (input, experts) = (b.random(F32, [256, 1, 1, 1]), b.random(Q8_0, [256, 256, 4, 1]));
    let ids = b.integers(&[3, 1]);
    b.product(Q8_0, 8, input);
    b.product(Q8_0, 8, input);
    b.product(Q8_0, 256, input);
    let scores = b.random(F32, [4, 1, 1, 1]);
    b.node_at(Op::Argsort { descending: true }, ids, &[scores]);
    for _ in 0..2 {
        b.node(Op::MulMatId, [256, 2, 1, 1], &[experts, input, ids]);
    }
    let after = |index| {
        let mut starts = upcoming::Starts::new();
        upcoming::after(&b.graph, index)?.list(&b.graph, &mut starts).map(|next| (next.starts.to_vec(), next.bytes))
    };
    let bytes = 256 * Q8_0.row_bytes(256);
    assert_eq!(after(0), Some((vec![b.graph.node(2).source(0).data().addr()], bytes)));
    assert_eq!(after(2), None);
    assert_eq!(after(4), Some(([1, 3].map(|id| experts.row_ptr([0, id, 0]).addr()).to_vec(), bytes)));
    assert_eq!(after(5), None);
}
