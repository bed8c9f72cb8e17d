//! The exactness limit: on hard operands, each token's error against `f64` is at most 1.25 times ggml's, or under 0.001.
//!
//! ggml's error here is that of its rounding of the input. `c_tests/compare/kernels_exactness.c` has the real library.

use super::{Subject, exact_product};
use crate::testing::{Random, Tensor};
use rggml_quant::Type;

const DEPTH: usize = 512;
const ROWS: usize = 256;
const TOKENS: usize = 7;

/// What each kind of input multiplies a column by.
type Size = fn(usize) -> f32;
const KINDS: [(&str, Size); 5] = [
    ("plain", |_| 1.0),
    ("an outlier", |column| if column == 37 { 30_000.0 } else { 1.0 }),
    ("channels of unlike size", |column| (((column as u32).wrapping_mul(2_654_435_761) >> 24) as f32 / 19.2).exp2()),
    ("huge", |_| 1e30),
    ("tiny", |_| 1e-25),
];

pub fn check(subject: &Subject) {
    // Rows of like size and no common part, so that each is a sample of the error and chance evens out.
    let weights = Tensor::random(subject.ty, [DEPTH, ROWS, 1, 1], 5);
    let (values, mut random) = (weights.values(), Random(3));
    for (kind, size) in KINDS {
        let input = Tensor::from_fn(Type::F32, [DEPTH, TOKENS, 1, 1], |[column, ..]| random.float() * size(column));
        let found = Vec::from_iter(subject.multiply(&weights, &input, 2).into_iter().map(f64::from));
        let exact = exact_product(&values, &input.values(), DEPTH);
        let of_ggml = exact_product(&values, &round_as_ggml(subject.ty, input.values()), DEPTH);
        for (token, exact) in exact.chunks(ROWS).enumerate() {
            let [ours, theirs] = [&found, &of_ggml].map(|all| relative_error(&all[token * ROWS..], exact));
            assert!(ours <= (1.25 * theirs).max(0.001), "{}: {ours}, and ggml's {theirs}", subject.case((kind, token)));
        }
    }
}

/// Float weights leave it as it is, which is stricter than ggml.
fn round_as_ggml(weights: Type, mut input: Vec<f32>) -> Vec<f32> {
    let blocks = input.chunks_mut(if weights.block_len() == 256 { 256 } else { 32 });
    for block in blocks.filter(|_| weights.is_quantized()) {
        let step = block.iter().fold(0.0, |peak, value| value.abs().max(peak)) / 127.0;
        block.iter_mut().for_each(|value| *value = (*value / step).round() * step);
    }
    input
}

pub fn relative_error(found: &[f64], exact: &[f64]) -> f64 {
    let errors: f64 = found.iter().zip(exact).map(|(found, exact)| (found - exact).powi(2)).sum();
    (errors / exact.iter().map(|exact| exact.powi(2)).sum::<f64>()).sqrt()
}
