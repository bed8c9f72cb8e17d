//! Whole products, with the kernels that the table chooses: sizes, strides, broadcasts and experts.

use super::values::{any_byte, arbitrary_weights, exact_in_halves, exact_input, exact_input_for};
use crate::matmul::{mul_mat, mul_mat_id};
use crate::testing::{Tensor, assert_matches_reference};
use rggml_quant::Type::{self, BF16, F16, F32, I32, Q4_K};

pub fn check(weights: &Tensor, input: &Tensor) {
    let (weights, input) = (weights.view(), input.view());
    let ([_, outputs, ..], [_, tokens, planes, batches]) = (weights.shape(), input.shape());
    let case = format!("{weights:?} by {input:?}");
    assert_matches_reference(&case, [outputs, tokens, planes, batches], 1e-5, |work, dst| {
        mul_mat(work, weights, input, dst).unwrap()
    });
}

fn check_sizes(weight_type: Type, input_type: Type, [depth, outputs, tokens]: [usize; 3]) {
    // There, some kernels round as ggml does. `halves.rs` holds them to the exactness limit.
    if cfg!(target_arch = "aarch64") && weight_type == F16 && depth >= 64 {
        let [weights, input] = exact_in_halves([depth, outputs, 1, 1], input_type, [tokens, 1, 1]);
        return check(&weights, &input);
    }
    check(
        &Tensor::random(weight_type, [depth, outputs, 1, 1], 1),
        &Tensor::random(input_type, [depth, tokens, 1, 1], 2),
    );
}

#[test]
fn odd_sizes() {
    for ty in [F32, F16, BF16] {
        for depth in [0, 1, 7, 16, 33, 95] {
            for (outputs, tokens) in [(1, 1), (3, 100), (18, 2), (37, 7), (65, 13), (17, 16), (64, 23)] {
                check_sizes(ty, F32, [depth, outputs, tokens]);
            }
        }
    }
}

#[test]
fn several_blocks_and_chunks() {
    for sizes in [[1301, 131, 15], [70, 67, 203], [1301, 203, 1], [1301, 70, 4], [1301, 70, 5]] {
        check_sizes(F16, F32, sizes);
    }
}

#[test]
fn other_input_types() {
    for (weight_type, input_type) in [(F16, F16), (F32, BF16), (F32, Q4_K)] {
        check_sizes(weight_type, input_type, [256, 35, 3]);
        check_sizes(weight_type, input_type, [256, 35, 29]);
    }
}

#[test]
fn strides_and_broadcasts() {
    let permuted =
        |ty, shape: [usize; 4], order: [usize; 4]| Tensor::random(ty, order.map(|dim| shape[dim]), 3).permuted(order);
    let orders = [[0, 1, 2, 3], [0, 2, 1, 3], [1, 0, 2, 3], [2, 1, 0, 3]];
    for tokens in [1, 9] {
        for weight_order in orders {
            for input_order in orders {
                check(&permuted(F16, [41, 35, 2, 1], weight_order), &permuted(F32, [41, tokens, 4, 2], input_order));
            }
        }
    }
}

#[test]
fn gaps_between_rows_are_not_summed() {
    let padded = |ty, rows| {
        Tensor::from_fn(ty, [50, rows, 1, 1], |[i, row, ..]| if i < 45 { (i + row) as f32 } else { f32::NAN })
            .cropped([45, rows, 1, 1])
    };
    check(&padded(F16, 19), &padded(F32, 2));
    check(&padded(F16, 19), &padded(F32, 20));
}

#[test]
fn infinities_stay_in_their_own_sums() {
    for tokens in [2, 20] {
        let spike = |ty, rows| {
            Tensor::from_fn(
                ty,
                [45, rows, 1, 1],
                |[i, row, ..]| if i == 38 && row == 1 { f32::INFINITY } else { 65504.0 },
            )
        };
        check(&spike(F16, 19), &spike(F32, tokens));
    }
}

#[test]
fn experts_with_uneven_shares() {
    for tokens in [5, 150] {
        let (experts, input) = (Tensor::random(F16, [48, 35, 3, 1], 1), Tensor::random(F32, [48, 1, tokens, 1], 2));
        let mut ids = Tensor::garbage(I32, [2, tokens, 1, 1]);
        for token in 0..tokens {
            let choice: [i32; 2] = [0, if token == 3 { 1 } else { 2 }];
            ids.row_bytes([token, 0, 0]).copy_from_slice(bytemuck::bytes_of(&choice));
        }
        assert_matches_reference("experts", [35, 2, tokens, 1], 1e-5, |work, dst| {
            mul_mat_id(work, experts.view(), input.view(), ids.view(), dst).unwrap()
        });
    }
}

#[test]
fn quantised_views_and_broadcasts_match_the_reference() {
    let weights = arbitrary_weights(Type::Q4_0, [320, 300, 2, 1], any_byte).cropped([288, 290, 2, 1]);
    for tokens in [1, 5] {
        check(&weights, &exact_input(Type::F16, [288, tokens, 4, 2]));
        check(
            &weights,
            &exact_input(Type::F32, [320, 2, tokens, 1]).permuted([0, 2, 1, 3]).cropped([288, tokens, 2, 1]),
        );
    }
}

#[test]
fn quantised_blocks_of_rows_and_columns_match_the_reference() {
    for ty in [Type::Q5_1, Type::Q6_K] {
        check(&arbitrary_weights(ty, [1280, 263, 1, 1], any_byte), &exact_input_for(ty, [1280, 11, 1, 1]));
    }
}

#[test]
fn quantised_experts_with_many_tokens_few_and_none_match_the_reference() {
    let mut ids = Tensor::garbage(Type::I32, [2, 9, 1, 1]);
    for token in 0..9 {
        ids.row_bytes([token, 0, 0]).copy_from_slice(bytemuck::bytes_of(&[3, token as i32 / 8]));
    }
    // With six experts each has few tokens on average, and all are dotted. With four, all get panels.
    for (ty, count) in [Type::Q4_K, Type::MXFP4, Type::IQ1_M].into_iter().flat_map(|ty| [(ty, 4), (ty, 6)]) {
        let (experts, input) =
            (arbitrary_weights(ty, [256, 40, count, 1], any_byte), exact_input_for(ty, [256, 1, 9, 1]));
        assert_matches_reference(&format!("{ty} experts"), [40, 2, 9, 1], 2e-5, |work, dst| {
            mul_mat_id(work, experts.view(), input.view(), ids.view(), dst).unwrap()
        });
    }
}
