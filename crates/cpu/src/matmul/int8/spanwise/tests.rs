use super::MIN_TOKENS;
use crate::Isa;
use crate::matmul::int8::tests::{any_byte, check, types, weights};
use crate::matmul::{mul_mat, mul_mat_id};
use crate::testing::{Random, Tensor, assert_matches_reference, run};
use rggml_quant::{Type, dequantize};

/// Every block of a span has the same scale, so folding rounds nothing.
fn even_weights(shape: [usize; 4]) -> Tensor {
    let mut random = Random(5);
    Tensor::from_fn(Type::Q4_0, shape, |[i, row, ..]| {
        let code = if i % 32 == row % 32 { -8.0 } else { (random.float() * 7.0).round() };
        code * [1.0, 0.25, 0.0, -2.0, 0.5][(i / 256 + row) % 5]
    })
}

/// Whole numbers that reach 127 in every group, times a power of two that differs from span to span.
fn even_input(ty: Type, shape: [usize; 4]) -> Tensor {
    let mut random = Random(11);
    Tensor::from_fn(ty, shape, |[i, token, ..]| {
        let code = if i % 16 == token % 16 { -127.0 } else { (random.float() * 127.0).round() };
        code * [1.0, 0.25, 0.0, 2.0, 0.5][(i / 256 + token) % 5]
    })
}

#[test]
fn odd_sizes_and_views_match_the_reference() {
    for (depth, outputs, tokens) in [(32, 5, 0), (576, 70, 1), (2336, 17, 3), (96, 130, 5), (288, 9, 200)] {
        check(&even_weights([depth, outputs, 1, 1]), &even_input(Type::F32, [depth, MIN_TOKENS + tokens, 1, 1]));
    }
    check(&even_weights([320, 30, 2, 1]).cropped([288, 29, 2, 1]), &even_input(Type::F16, [288, 13, 4, 2]));
}

#[test]
fn experts_with_many_tokens_one_and_none_match_the_reference() {
    let (experts, input) = (even_weights([256, 40, 5, 1]), even_input(Type::F32, [256, 1, 71, 1]));
    let mut ids = Tensor::garbage(Type::I32, [2, 71, 1, 1]);
    for token in 0..71 {
        ids.row_bytes([token, 0, 0]).copy_from_slice(bytemuck::bytes_of(&[4, token as i32 / 70]));
    }
    assert_matches_reference("experts", [40, 2, 71, 1], 2e-5, |work, dst| {
        mul_mat_id(work, experts.view(), input.view(), ids.view(), dst).unwrap()
    });
}

/// The identity reads the folded weights back. Arbitrary bytes give groups of very different sizes.
#[test]
fn every_weight_moves_by_less_than_a_hundredth_of_its_spans_largest() {
    const ROWS: usize = 5;
    let identity = Tensor::from_fn(Type::F32, [256, 256, 1, 1], |[i, token, ..]| f32::from(i == token));
    for (ty, isa) in types().flat_map(|ty| Isa::available().skip(1).map(move |isa| (ty, isa))) {
        let mut weights = weights(ty, [256, ROWS, 1, 1], any_byte);
        let dst = Tensor::garbage(Type::F32, [ROWS, 256, 1, 1]);
        run(isa, 1, false, |work| mul_mat(work, weights.view(), identity.view(), dst.view())).unwrap();
        let found = dst.values();
        for row in 0..ROWS {
            let mut exact = [0.0; 256];
            dequantize(ty, weights.row_bytes([row, 0, 0]), &mut exact);
            let peak = exact.iter().fold(0f32, |peak, value| peak.max(value.abs()));
            for (i, exact) in exact.iter().enumerate() {
                let found = found[i * ROWS + row];
                assert!((found - exact).abs() <= 0.01 * peak, "{ty} on {isa:?}: {found} for {exact}, beside {peak}");
            }
        }
    }
}

/// Where a CPU multiplies halves as integers, they must lose less than rounding the input to halves would.
#[test]
fn halves_are_more_exact_than_with_a_rounded_input() {
    for (ty, depth, outputs) in [(Type::F16, 576, 70), (Type::BF16, 1312, 49)] {
        let mut random = Random(3);
        let weights = Tensor::from_fn(ty, [depth, outputs, 1, 1], |[_, row, ..]| random.float() * (1 + row) as f32);
        let value = |[i, token, ..]: [usize; 4]| {
            Random((i * 977 + token) as u64 * 0x9E37_79B9).float() * if i % 100 == token { 30.0 } else { 1.0 }
        };
        let result = |isa, input_type| {
            let input = Tensor::from_fn(input_type, [depth, 51, 1, 1], value);
            let dst = Tensor::garbage(Type::F32, [outputs, 51, 1, 1]);
            run(isa, 2, false, |work| mul_mat(work, weights.view(), input.view(), dst.view())).unwrap();
            dst.values()
        };
        let exact = result(Isa::PORTABLE, Type::F32);
        let error = |found: Vec<f32>| found.iter().zip(&exact).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
        let (ours, rounded) = (error(result(Isa::best(), Type::F32)), error(result(Isa::PORTABLE, Type::F16)));
        assert!(ours < rounded, "{ty}: {ours}, and {rounded} with a rounded input");
    }
}
