//! Collects a product's tokens, and multiplies them a batch at a time, so that scratch does not grow with a prompt.

use super::product::{Matrix, Product, Token};
use crate::work::{Temp, Work};
use crate::{Result, View};

/// The most that a kernel's copy of the input takes. Each batch unpacks the weights again, so this is not small.
const COPY_BYTES: usize = 8 << 20;
/// Very long rows still get a few tiles of tokens for each unpacking.
const MIN_TOKENS: usize = 24;
/// Bounds the list of tokens itself.
pub const MAX_TOKENS: usize = 16384;

pub type Kernel = fn(&Work, &Product) -> Result;

pub struct Batches<'a> {
    work: &'a Work<'a>,
    kernel: Kernel,
    /// What every batch has in common.
    empty: Product<'static>,
    matrices: Temp<'a, Matrix>,
    tokens: Temp<'a, Token>,
    matrix_count: usize,
    token_count: usize,
}

impl<'a> Batches<'a> {
    /// For `tokens` input rows in all, which meet at most `matrices` weight matrices. Neither is zero.
    pub fn new(
        work: &'a Work<'a>,
        kernel: Kernel,
        weights: &View,
        input: &View,
        tokens: usize,
        matrices: usize,
    ) -> Result<Batches<'a>> {
        let empty = Product::empty(weights, input, tokens.div_ceil(matrices));
        let most = (COPY_BYTES / empty.copied_bytes_per_token().max(1)).clamp(MIN_TOKENS, MAX_TOKENS);
        // Equal batches, so that the last is not a few tokens that pay for a whole unpacking.
        let room = tokens.div_ceil(tokens.div_ceil(most));
        let (matrices, tokens) = (work.temp(matrices.min(room))?, work.temp(room)?);
        Ok(Batches { work, kernel, empty, matrices, tokens, matrix_count: 0, token_count: 0 })
    }

    /// Adds a token. Those of one matrix come one after the other.
    pub fn push(&mut self, weights: *const u8, input: *const u8, output: *mut u8) -> Result {
        if self.token_count == self.tokens.len() {
            self.flush()?;
        }
        if self.matrices[..self.matrix_count].last().is_none_or(|last| last.weights() != weights) {
            self.matrices[self.matrix_count] = Matrix::new(weights, self.token_count);
            self.matrix_count += 1;
        }
        self.matrices[self.matrix_count - 1].add_token();
        self.tokens[self.token_count] = Token::new(input, output);
        self.token_count += 1;
        Ok(())
    }

    /// Multiplies the tokens that were pushed since the last time, of which there is at least one.
    pub fn flush(&mut self) -> Result {
        let (matrices, tokens) = (&self.matrices[..self.matrix_count], &self.tokens[..self.token_count]);
        (self.matrix_count, self.token_count) = (0, 0);
        (self.kernel)(self.work, &Product { matrices, tokens, ..self.empty })
    }
}

#[cfg(test)]
mod tests {
    use super::MAX_TOKENS;
    use crate::Isa;
    use crate::matmul::{mul_mat, mul_mat_id};
    use crate::testing::{Tensor, run};
    use rggml_quant::Type::{F32, I32};

    #[test]
    fn every_token_of_several_batches_meets_its_own_matrix() {
        const TOKENS: usize = 3 * (MAX_TOKENS / 2 - 5);
        let weights = Tensor::from_fn(F32, [1, 1, 3, 1], |[_, _, matrix, _]| 1.0 + matrix as f32);
        let counting = |shape: [usize; 4]| Tensor::from_fn(F32, shape, |[_, i, j, _]| (i + j * shape[1]) as f32);
        let expected =
            |matrix_of: fn(usize) -> usize| Vec::from_iter((0..TOKENS).map(|t| (t * (1 + matrix_of(t))) as f32));

        let (input, dst) = (counting([1, TOKENS / 3, 3, 1]), Tensor::garbage(F32, [1, TOKENS / 3, 3, 1]));
        run(Isa::best(), 2, false, |work| mul_mat(work, weights.view(), input.view(), dst.view())).unwrap();
        assert!(dst.values() == expected(|token| token / (TOKENS / 3)));

        let (input, dst) = (counting([1, 1, TOKENS, 1]), Tensor::garbage(F32, [1, 1, TOKENS, 1]));
        let mut ids = Tensor::garbage(I32, [1, TOKENS, 1, 1]);
        (0..TOKENS).for_each(|token| ids.row_bytes([token, 0, 0]).copy_from_slice(&(token as i32 % 3).to_ne_bytes()));
        run(Isa::best(), 2, false, |work| mul_mat_id(work, weights.view(), input.view(), ids.view(), dst.view()))
            .unwrap();
        assert!(dst.values() == expected(|token| token % 3));
    }
}
