//! Collects a product's tokens, and multiplies them a batch at a time, so that scratch does not grow with a prompt.

use super::input::{self, Prepared, Rounded};
use super::kernel::Kernel;
use super::product::{Fused, Matrix, Product, Token};
use super::{Multiplication, table};
use crate::work::{Temp, Work};
use crate::{Result, Settings};

/// The most that a kernel's copy of the input takes. Each batch unpacks the weights again, so this is not small.
const COPY_BYTES: usize = 8 << 20;
/// Very long rows still get a few tiles of tokens for each unpacking.
const MIN_TOKENS: usize = 24;
/// Bounds the list of tokens itself.
pub const MAX_TOKENS: usize = 16384;

pub struct Choice {
    name: &'static str,
    pub kernel: Kernel,
    /// In one batch.
    pub most_tokens: usize,
}

pub fn choose(settings: Settings, product: &Product) -> Choice {
    let (name, kernel) = table::select(settings, product);
    let most_tokens =
        (COPY_BYTES / input::bytes_per_token(product, kernel.rounding).max(1)).clamp(MIN_TOKENS, MAX_TOKENS);
    Choice { name, kernel, most_tokens }
}

pub struct Batches<'a, 'f> {
    work: &'a Work<'a>,
    kernel: Kernel,
    /// What every batch has in common.
    empty: Product<'f>,
    is_one_batch: bool,
    matrices: Temp<'a, Matrix>,
    tokens: Temp<'a, Token>,
    matrix_count: usize,
    token_count: usize,
}

impl<'a, 'f> Batches<'a, 'f> {
    /// For `tokens` input rows in all, which meet at most `matrices` weight matrices. Neither is zero.
    #[inline(always)]
    pub fn new(
        work: &'a Work<'a>,
        of: &Multiplication,
        fused: Fused<'f>,
        tokens: usize,
        matrices: usize,
    ) -> Result<Self> {
        let empty = of.empty_product(tokens.div_ceil(matrices));
        let empty = Product { fused, origin: Token::new(of.input.data(), of.dst.data()), ..empty };
        let Choice { name, kernel, most_tokens } = choose(work.settings, &empty);
        work.name_kernel(name);
        // Equal batches, so that the last is not a few tokens that pay for a whole unpacking.
        let room = tokens.div_ceil(tokens.div_ceil(most_tokens));
        let (is_one_batch, matrices, tokens) = (room == tokens, work.temp(matrices.min(room))?, work.temp(room)?);
        Ok(Batches { work, kernel, empty, is_one_batch, matrices, tokens, matrix_count: 0, token_count: 0 })
    }

    /// Adds a token. Those of one matrix come one after the other.
    pub fn push(&mut self, weights: *const u8, input: *const u8, output: *mut u8) -> Result {
        if self.token_count == self.tokens.len() {
            self.flush(None)?;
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

    /// Multiplies the last batch. If it is the only one, `earlier` may serve as its input, and its input is given back.
    pub fn finish(&mut self, earlier: Option<Rounded<'a>>) -> Result<Option<Rounded<'a>>> {
        Ok(match self.flush(earlier.filter(|_| self.is_one_batch))? {
            Prepared::Rounded(rounded) if self.is_one_batch => Some(rounded),
            _ => None,
        })
    }

    /// Multiplies the tokens that were pushed since the last time, of which there is at least one.
    #[inline]
    fn flush(&mut self, earlier: Option<Rounded<'a>>) -> Result<Prepared<'a>> {
        let (matrices, tokens) = (&self.matrices[..self.matrix_count], &self.tokens[..self.token_count]);
        (self.matrix_count, self.token_count) = (0, 0);
        let product = Product { matrices, tokens, ..self.empty };
        let prepared = input::prepare(self.work, &product, self.kernel.rounding, earlier)?;
        self.kernel.run(self.work, &product, prepared.input())?;
        Ok(prepared)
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
