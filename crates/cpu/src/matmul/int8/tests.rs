use super::formats::{self, Format, Visitor};
use crate::matmul::{mul_mat, mul_mat_id};
use crate::testing::{Random, Tensor, assert_matches_reference};
use rggml_quant::{Type, dequantize};

/// The input quantises exactly, so only the order of `f32` additions differs from the reference.
const TOLERANCE: f32 = 2e-5;

fn types() -> impl Iterator<Item = Type> {
    struct Exists;
    impl Visitor for Exists {
        type Output = ();
        fn visit<F: Format>(self) {}
    }
    Type::ALL.iter().copied().filter(|&ty| formats::visit(ty, Exists).is_some())
}

/// Blocks of arbitrary bytes, drawn again until their values are moderate.
fn weights(ty: Type, shape: [usize; 4], mut byte: impl FnMut(&mut Random) -> u8) -> Tensor {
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

fn any_byte(random: &mut Random) -> u8 {
    random.bits() as u8
}

/// Whole numbers that reach 127 in every group, times a power of two that differs from part to part.
fn exact_input(ty: Type, shape: [usize; 4]) -> Tensor {
    exact_input_in_runs(ty, shape, 32)
}

/// The same, with one power for each `run` values.
fn exact_input_in_runs(ty: Type, shape: [usize; 4], run: usize) -> Tensor {
    let mut random = Random(11);
    Tensor::from_fn(ty, shape, |[i, token, ..]| {
        let code = if i % 16 == token % 16 { -127.0 } else { (random.float() * 127.0).round() };
        code * [1.0, 0.25, 0.0, 2.0, 0.5][(i / run + token) % 5]
    })
}

fn check(weights: &Tensor, input: &Tensor) {
    let (w, x) = (weights.view(), input.view());
    let [_, tokens, planes, batches] = x.shape();
    let case = format!("{} {:?} by {} {:?}", w.ty(), w.shape(), x.ty(), x.shape());
    assert_matches_reference(&case, [w.shape()[1], tokens, planes, batches], TOLERANCE, |work, dst| {
        mul_mat(work, w, x, dst).unwrap()
    });
}

#[test]
fn every_format_matches_the_reference_at_odd_sizes() {
    for ty in types() {
        for (depth, outputs, tokens) in
            [(32, 5, 1), (576, 35, 2), (288, 17, 3), (480, 9, 4), (2336, 3, 1), (96, 70, 5), (2336, 33, 8)]
        {
            let depth = usize::next_multiple_of(depth, ty.block_len());
            let may_share_a_scale =
                [Type::TQ1_0, Type::TQ2_0, Type::Q2_K].contains(&ty) && tokens <= super::dot::MAX_TOKENS;
            let input = exact_input_in_runs(Type::F32, [depth, tokens, 1, 1], if may_share_a_scale { 256 } else { 32 });
            check(&weights(ty, [depth, outputs, 1, 1], any_byte), &input);
        }
    }
}

#[test]
fn the_largest_codes_overflow_nothing() {
    for ty in types() {
        for extreme in [0x00, 0xFF, 0x80, 0x7F] {
            // The odd other byte lets a block's scales be finite and not zero.
            let byte = |random: &mut Random| if random.bits().is_multiple_of(16) { 0x14 } else { extreme };
            let weights = weights(ty, [512, 16, 1, 1], byte);
            for tokens in [2, 10] {
                check(&weights, &Tensor::from_fn(Type::F32, [512, tokens, 1, 1], |[_, t, ..]| [127.0, -127.0][t % 2]));
            }
        }
    }
}

#[test]
fn views_and_broadcasts_match_the_reference() {
    let weights = weights(Type::Q4_0, [320, 300, 2, 1], any_byte).cropped([288, 290, 2, 1]);
    for tokens in [1, 5] {
        check(&weights, &exact_input(Type::F16, [288, tokens, 4, 2]));
        check(
            &weights,
            &exact_input(Type::F32, [320, 2, tokens, 1]).permuted([0, 2, 1, 3]).cropped([288, tokens, 2, 1]),
        );
    }
}

#[test]
fn experts_with_many_tokens_few_and_none_match_the_reference() {
    let input = exact_input(Type::F32, [256, 1, 9, 1]);
    let mut ids = Tensor::garbage(Type::I32, [2, 9, 1, 1]);
    for token in 0..9 {
        ids.row_bytes([token, 0, 0]).copy_from_slice(bytemuck::bytes_of(&[3, token as i32 / 8]));
    }
    // With six experts each has few tokens on average, and all are dotted. With four, all get panels.
    for (ty, count) in [Type::Q4_K, Type::MXFP4, Type::IQ1_M].into_iter().flat_map(|ty| [(ty, 4), (ty, 6)]) {
        let experts = weights(ty, [256, 40, count, 1], any_byte);
        assert_matches_reference(&format!("{ty} experts"), [40, 2, 9, 1], TOLERANCE, |work, dst| {
            mul_mat_id(work, experts.view(), input.view(), ids.view(), dst).unwrap()
        });
    }
}
