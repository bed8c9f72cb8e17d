//! ARM's kernels for F16 weights, on operands that narrow floats cannot hold.

use super::exact_product;
use super::exactness::relative_error;
use super::layouts::check;
use super::values::exact_in_halves;
use crate::Isa;
use crate::matmul::{mul_mat, mul_mat_id};
use crate::testing::{Random, Tensor, assert_matches_reference, run};
use rggml_quant::Type::{F16, F32, I32};

/// With every instruction set, these take each of the kernels.
const TOKEN_COUNTS: [usize; 2] = [3, 19];
/// The last run overlaps, and the last vector is not whole. The matrix unit takes only pairs.
const DEPTH: usize = 202;
const ROWS: usize = 41;

/// Every token is within 0.001 of `f64`. The arguments of the values are a column, and a row or a token.
#[track_caller]
fn assert_within_limit(
    case: &str,
    counts: &[usize],
    mut weight: impl FnMut(usize, usize) -> f32,
    mut value: impl FnMut(usize, usize) -> f32,
) {
    let weights = Tensor::from_fn(F16, [DEPTH, ROWS, 1, 1], |[column, row, ..]| weight(column, row));
    for &tokens in counts {
        let input = Tensor::from_fn(F32, [DEPTH, tokens, 1, 1], |[column, token, ..]| value(column, token));
        let exact = exact_product(&weights.values(), &input.values(), DEPTH);
        for isa in Isa::available().skip(2) {
            let dst = Tensor::garbage(F32, [ROWS, tokens, 1, 1]);
            run(isa, 2, false, |work| mul_mat(work, weights.view(), input.view(), dst.view())).unwrap();
            let found = Vec::from_iter(dst.values().into_iter().map(f64::from));
            for (token, (found, exact)) in found.chunks(ROWS).zip(exact.chunks(ROWS)).enumerate() {
                let error = relative_error(found, exact);
                assert!(error <= 0.001 || found == exact, "{case} on {isa:?}, token {token} of {tokens}: {error}");
            }
        }
    }
}

#[test]
fn the_largest_weights_overflow_nothing() {
    // Each token's values are alike, and they come close to a power of two from both sides.
    let value = |_, token: usize| 0.98 + 0.002 * token as f32;
    assert_within_limit("the top of f16", &TOKEN_COUNTS, |_, row| [65504.0, -65504.0][row % 2], value);
}

#[test]
fn weights_and_tokens_of_every_size() {
    let (mut weights, mut values) = (Random(1), Random(2));
    for weight_exponent in (-22..=15).step_by(4) {
        let weight = |_, _| weights.float() * 2f32.powi(weight_exponent);
        let value = |_, token: usize| values.float() * 2f32.powi([0, -100, 100, -41, -39, 46, 48, 17, -20][token % 9]);
        assert_within_limit(&format!("weights of 2^{weight_exponent}"), &TOKEN_COUNTS, weight, value);
    }
}

#[test]
fn small_values_under_large_weights_keep_their_bits() {
    for every in [3, 16] {
        let (mut weights, mut values) = (Random(3), Random(4));
        let size = |column: usize| if column % every == 1 { 1e6 } else { 1.0 };
        let weight = |column, _| 0.03 * weights.float() * size(column);
        assert_within_limit("channels", &TOKEN_COUNTS, weight, |column, _| 300.0 * values.float() / size(column));
    }
}

#[test]
fn an_outlier_swallows_nothing() {
    let value = |column, token: usize| if column == token { 1000.0 } else { 0.05 * (1 + token) as f32 };
    assert_within_limit("a sink", &TOKEN_COUNTS, |_, row| 0.04 + 0.0007 * row as f32, value);
}

#[test]
fn outliers_in_both_stay_within_the_limit() {
    let (mut weights, mut values) = (Random(5), Random(6));
    let spiky = |random: &mut Random, size| random.float() * if random.bits() < u32::MAX / 100 { size } else { 1.0 };
    for _ in 0..8 {
        assert_within_limit(
            "outliers",
            &[19],
            |_, _| 0.03 * spiky(&mut weights, 50.0),
            |_, _| spiky(&mut values, 100.0),
        );
    }
}

#[test]
fn zeros_give_zeros() {
    let value = |column: usize, token: usize| f32::from(token == 1 && column > 100);
    assert_within_limit("zeros", &TOKEN_COUNTS, |_, row| (row % 3) as f32, value);
}

#[test]
fn infinities_and_nan_stay_in_their_own_sums() {
    let nan_of_ones = f32::from_bits(u32::MAX);
    for tokens in TOKEN_COUNTS {
        // The first column is in two runs.
        for (column, odd) in [(150, f32::INFINITY), (201, f32::NEG_INFINITY), (5, f32::NAN), (70, nan_of_ones)] {
            let spike = |ty, rows| {
                Tensor::from_fn(ty, [DEPTH, rows, 1, 1], |[i, row, ..]| if (i, row) == (column, 1) { odd } else { 3.0 })
            };
            check(&spike(F16, ROWS), &spike(F32, tokens));
        }
    }
}

#[test]
fn gaps_between_rows_are_not_summed() {
    let padded = |ty, rows| {
        let value = |[i, row, ..]: [usize; 4]| if i < DEPTH { ((i + row) % 13) as f32 } else { f32::NAN };
        Tensor::from_fn(ty, [DEPTH + 4, rows, 2, 1], value).cropped([DEPTH, rows, 2, 1])
    };
    TOKEN_COUNTS.into_iter().for_each(|tokens| check(&padded(F16, ROWS), &padded(F32, tokens)));
}

#[test]
fn experts_with_uneven_shares() {
    for tokens in [5, 40] {
        let [experts, input] = exact_in_halves([72, 35, 4, 1], F32, [1, tokens, 1]);
        let mut ids = Tensor::garbage(I32, [2, tokens, 1, 1]);
        for token in 0..tokens {
            ids.row_bytes([token, 0, 0]).copy_from_slice(bytemuck::bytes_of(&[0, 1 + i32::from(token != 3)]));
        }
        assert_matches_reference("experts", [35, 2, tokens, 1], 1e-5, |work, dst| {
            mul_mat_id(work, experts.view(), input.view(), ids.view(), dst).unwrap()
        });
    }
}
