//! A kernel's values at odd sizes and at the extremes of its codes, and the independence of its tokens.

use super::{Subject, exact_product};
use crate::testing::{Random, Tensor, assert_close};
use rggml_quant::{Type, dequantize};

pub fn check(subject: &Subject) {
    odd_sizes_match(subject);
    the_largest_codes_overflow_nothing(subject);
    a_token_depends_on_no_other(subject);
    a_long_row_is_summed_alike_for_any_number_of_tokens(subject);
}

fn odd_sizes_match(subject: &Subject) {
    for (depth, rows, tokens) in
        [(32, 5, 1), (576, 35, 2), (288, 17, 3), (480, 9, 4), (2336, 3, 1), (96, 70, 5), (2336, 33, 8), (6688, 11, 3)]
    {
        let depth = usize::next_multiple_of(depth, subject.ty.block_len());
        if subject.name == "half_dot" || subject.name == "fmlal_dot" {
            // A row has at least one run.
            let [weights, input] = exact_in_halves([depth.max(64), rows, 1, 1], Type::F32, [tokens, 1, 1]);
            assert_exact(subject, &weights, &input);
            continue;
        }
        let input = exact_input_for(subject.ty, [depth, tokens, 1, 1]);
        assert_exact(subject, &arbitrary_weights(subject.ty, [depth, rows, 1, 1], any_byte), &input);
    }
}

fn the_largest_codes_overflow_nothing(subject: &Subject) {
    for extreme in [0x00, 0xFF, 0x80, 0x7F].into_iter().filter(|_| subject.kernel.rounding.is_some()) {
        // The odd other byte lets a block's scales be finite and not zero.
        let byte = |random: &mut Random| if random.bits().is_multiple_of(16) { 0x14 } else { extreme };
        let weights = arbitrary_weights(subject.ty, [512, 16, 1, 1], byte);
        let input = Tensor::from_fn(Type::F32, [512, 10, 1, 1], |[_, token, ..]| [127.0, -127.0][token % 2]);
        assert_exact(subject, &weights, &input);
    }
}

fn a_token_depends_on_no_other(subject: &Subject) {
    const ROWS: usize = 100;
    let weights = arbitrary_weights(subject.ty, [512, ROWS, 1, 1], any_byte);
    let beside = |others: f32, threads| {
        let value = |[column, token, ..]: [usize; 4]| if token == 2 { (column as f32).sin() } else { others };
        subject.multiply(&weights, &Tensor::from_fn(Type::F32, [512, 7, 1, 1], value), threads)
    };
    let (calm, wild) = (beside(0.5, 1), beside(f32::NAN, 3));
    assert!(calm[2 * ROWS..3 * ROWS] == wild[2 * ROWS..3 * ROWS], "{}", subject.case("beside NaN"));
    assert!(wild[..2 * ROWS].iter().all(|result| result.is_nan()), "{}", subject.case("a token of NaN"));
}

fn a_long_row_is_summed_alike_for_any_number_of_tokens(subject: &Subject) {
    const SHAPE: [usize; 4] = [26 * 256, 9, 1, 1];
    let weights = arbitrary_weights(subject.ty, SHAPE, any_byte);
    let [alone, among] = [1, 4].map(|tokens| {
        let input = Tensor::from_fn(Type::F32, [SHAPE[0], tokens, 1, 1], |[column, ..]| (column as f32).sin());
        subject.multiply(&weights, &input, 1)
    });
    assert!(among.chunks(SHAPE[1]).all(|results| results == alone), "{}", subject.case("among four tokens"));
}

/// The input quantises exactly, so only the order of `f32` additions differs.
fn assert_exact(subject: &Subject, weights: &Tensor, input: &Tensor) {
    let expected = exact_product(&weights.values(), &input.values(), weights.view().row_len());
    let expected = Vec::from_iter(expected.into_iter().map(|sum| sum as f32));
    let case = subject.case((weights.view().shape(), input.view().shape()));
    assert_close(&case, &subject.multiply(weights, input, 3), &expected, 2e-5);
}

/// Blocks of arbitrary bytes, drawn again until their values are moderate.
pub fn arbitrary_weights(ty: Type, shape: [usize; 4], mut byte: impl FnMut(&mut Random) -> u8) -> Tensor {
    let (mut tensor, mut random) = (Tensor::garbage(ty, shape), Random(7));
    let mut values = vec![0.0; ty.block_len()];
    for row in 0..tensor.view().row_count() {
        let index = tensor.view().row_index(row);
        for block in tensor.row_bytes(index).chunks_mut(ty.block_bytes()) {
            loop {
                block.fill_with(|| byte(&mut random));
                dequantize(ty, block, &mut values);
                if values.iter().all(|value| value.abs() < 4096.0) {
                    break;
                }
            }
        }
    }
    tensor
}

pub fn any_byte(random: &mut Random) -> u8 {
    random.bits() as u8
}

/// Whole numbers that reach 127 in every group, times a power of two that differs from part to part.
pub fn exact_input(ty: Type, shape: [usize; 4]) -> Tensor {
    exact_input_in_runs(ty, shape, 32)
}

/// The same in `f32`, on ggml's own grid for these weights. That may have one scale for 256 values, and a kernel may keep to it.
pub fn exact_input_for(weights: Type, shape: [usize; 4]) -> Tensor {
    exact_input_in_runs(Type::F32, shape, if weights.block_len() == 256 { 256 } else { 32 })
}

/// F16 weights and an input of so few bits that a half holds any sum of eight products.
pub fn exact_in_halves(shape: [usize; 4], input: Type, [tokens, planes, batches]: [usize; 3]) -> [Tensor; 2] {
    let mut random = Random(13);
    let mut whole = |ty, shape, top: f32| Tensor::from_fn(ty, shape, |_| (random.float() * top).round() / 16.0);
    [whole(Type::F16, shape, 15.0), whole(input, [shape[0], tokens, planes, batches], 17.0)]
}

/// As [`exact_input`], with one power for each `run` values.
fn exact_input_in_runs(ty: Type, shape: [usize; 4], run: usize) -> Tensor {
    let mut random = Random(11);
    Tensor::from_fn(ty, shape, |[i, token, ..]| {
        let code = if i % 16 == token % 16 { -127.0 } else { (random.float() * 127.0).round() };
        code * [1.0, 0.25, 0.0, 2.0, 0.5][(i / run + token) % 5]
    })
}
