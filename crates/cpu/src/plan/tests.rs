use super::Step;
use crate::ops::{Op, SoftMax};
use crate::testing::{Tensor, assert_close};
use crate::{Executor, Graph, Isa, Settings};
use rggml_quant::Type;

const SOFT_MAX: Op = Op::SoftMax(SoftMax { scale: 0.3, max_bias: 4.0 });

/// The result and the probabilities of grouped attention, and how many nodes its first step had.
fn attend(isa: Isa, tokens: usize, private: [bool; 2], result_on_queries: bool) -> (Vec<f32>, Vec<f32>, usize) {
    let (q, k) = (Tensor::random(Type::F32, [24, tokens, 4, 1], 1), Tensor::random(Type::F16, [24, 45, 2, 1], 2));
    let v = Tensor::random(Type::F16, [45, 24, 2, 1], 3);
    let hidden = |[cell, token, ..]: [usize; 4]| if cell > token + 5 { f32::NEG_INFINITY } else { cell as f32 * 0.1 };
    let mask = Tensor::from_fn(Type::F32, [45, tokens, 1, 1], hidden);
    let [scores, probabilities] = [(); 2].map(|()| Tensor::garbage(Type::F32, [45, tokens, 4, 1]));
    let apart = Tensor::garbage(Type::F32, [24, tokens, 4, 1]);
    let result = if result_on_queries { &q } else { &apart };

    let mut graph = Graph::default();
    let nodes = [(Op::MulMat, &scores, [&k, &q]), (SOFT_MAX, &probabilities, [&scores, &mask])];
    for ((op, dst, sources), private) in nodes.into_iter().zip(private) {
        graph.push(op, *dst.view(), sources.map(|source| Some(*source.view()))).unwrap();
        if private {
            graph.make_last_private();
        }
    }
    graph.push(Op::MulMat, *result.view(), [Some(*v.view()), Some(*probabilities.view())]).unwrap();
    let settings = Settings { threads: 2, isa, use_reference: false };
    Executor::new(Default::default()).unwrap().run(&graph, settings, &mut || false, None).unwrap();
    (result.values(), probabilities.values(), Step::at(&graph, 0, true).node_count())
}

#[test]
fn fused_attention_matches_its_nodes_wherever_the_result_lies() {
    for isa in Isa::available() {
        for (tokens, result_on_queries) in [(1, false), (1, true), (50, false), (50, true)] {
            let (expected, ..) = attend(isa, tokens, [false; 2], result_on_queries);
            let (actual, _, nodes) = attend(isa, tokens, [true; 2], result_on_queries);
            assert_eq!(nodes, 3);
            assert_close(&format!("{tokens} tokens on {}", isa.name()), &actual, &expected, 1e-5);
        }
    }
}

#[test]
fn a_value_with_another_reader_is_written() {
    for private in [[true, false], [false, true]] {
        let (_, probabilities, nodes) = attend(Isa::best(), 3, private, false);
        assert_eq!(nodes, 1);
        assert!(probabilities.chunks(45).all(|row| (row.iter().sum::<f32>() - 1.0).abs() < 1e-5));
    }
}
