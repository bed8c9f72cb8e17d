//! The plain product, for any types and strides: rows are widened to `f32`, and summed in `f64`.

use super::Product;
use crate::work::Work;
use crate::{Isa, Result};

pub fn multiply(work: &Work, product: &Product) -> Result {
    let Product { depth, outputs, matrices, tokens, .. } = *product;
    let cost = depth * tokens.len().div_ceil(matrices.len());
    work.split_with(matrices.len() * outputs, cost, 2 * depth, |items, scratch: &mut [f32]| {
        let (weights, input) = scratch.split_at_mut(depth);
        for item in items {
            let (matrix, row) = (&matrices[item / outputs], item % outputs);
            product.weight_row(matrix, row).read_row(Isa::PORTABLE, [0; 3], weights);
            for token in &tokens[matrix.tokens()] {
                product.input_row(token).read_row(Isa::PORTABLE, [0; 3], input);
                let sum: f64 = weights.iter().zip(&*input).map(|(&w, &x)| f64::from(w) * f64::from(x)).sum();
                // SAFETY: the output row has `outputs` elements, and only this item writes this one.
                unsafe { token.output().add(row).write_unaligned(sum as f32) };
            }
        }
    })
}
