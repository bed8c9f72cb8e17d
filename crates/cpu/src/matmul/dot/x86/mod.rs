//! Dot products on x86-64, a row at a time.
//!
//! The cheapest way to get each group into a lane depends on how a type stores its codes, so there are several methods.

mod avx512;
mod avx512_codebook;
mod codebook;
mod interleaved;
mod nibbles;
mod one_scale;
mod q1_0;
mod q2_k;

pub use {avx512::Permuted, codebook::Codebook, interleaved::Interleaved};
pub use {nibbles::Nibbles, one_scale::OneScale, q1_0::Bits, q2_k::IntegerScales};

use super::{cut, in_fours, read_ahead};
use crate::matmul::formats::{Format, SUPERBLOCK};
use crate::matmul::input::Rounding;
use crate::matmul::input::{Quantizer, Superblock};
use crate::matmul::kernel::{Kernel, Task};
use crate::simd::{Bytes, F32x8, Floats, Simd, X86};

/// A row is summed in stretches of at most this many superblocks, for which four tokens fit the first-level cache.
const STRETCH: usize = 12;
/// With more input than this, a band of rows takes each stretch in turn.
const CACHED_SUPERBLOCKS: usize = 80;
const BAND_ROWS: usize = 8;

pub trait Method<B: X86, F: Format> {
    const QUANTIZE: Quantizer;

    /// Adds a superblock of weights, which may be short, to sums whose lanes add up to each token's dot product.
    fn add_superblock<const TOKENS: usize>(
        b: B,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    );

    /// Such sums for some whole superblocks. `lead` is for [`read_ahead`].
    ///
    /// # Safety
    /// The input has `TOKENS` superblocks at every `stride`, for each of the weights'.
    #[inline(always)]
    unsafe fn whole<const TOKENS: usize>(
        b: B,
        mut row: &[u8],
        mut input: *const Superblock,
        stride: usize,
        lead: usize,
    ) -> [F32x8; TOKENS] {
        let mut sums = [b.splat(0.0); TOKENS];
        while let Some(bytes) = row.split_off(..F::TYPE.row_bytes(SUPERBLOCK)) {
            read_ahead(bytes, lead);
            // SAFETY: the caller's promise.
            Self::add_superblock(b, bytes, unsafe { &*input.cast() }, &mut sums);
            input = input.wrapping_add(stride);
        }
        sums
    }
}

pub fn kernel<M: Method<B, F>, B: X86, F: Format>() -> Kernel {
    let multiply =
        |task: &Task, _: &mut _| in_fours(task, [rows::<M, B, F, 1>, rows::<M, B, F, 2>, rows::<M, B, F, 4>]);
    Kernel { rounding: Rounding::by(M::QUANTIZE), cut, multiply, twin: None }
}

/// For a task of at most `TOKENS` tokens.
fn rows<M: Method<B, F>, B: X86, F: Format, const TOKENS: usize>(task: &Task) {
    let b = B::of(task.isa);
    b.vectors().enable(
        #[inline(always)]
        move || {
            let (tokens, weights, whole) = (task.own_tokens(), task.weights, task.product.depth / SUPERBLOCK);
            let (input, stride) = (task.input.from(0, task.tokens.start).as_ptr(), task.input.stride());
            let (len, stretch) = (F::TYPE.row_bytes(SUPERBLOCK), whole.div_ceil(whole.div_ceil(STRETCH).max(1)));
            // A band is read out of order, so it is the next band that is asked for.
            let is_banded = TOKENS > 1 && TOKENS * whole > CACHED_SUPERBLOCKS;
            let (band_rows, lead) = if is_banded { (BAND_ROWS, BAND_ROWS * weights.stride) } else { (1, 0) };
            let mut partial = [[b.splat(0.0); TOKENS]; BAND_ROWS];
            for top in task.rows.clone().step_by(band_rows) {
                let mut first = 0;
                loop {
                    let end = whole.min(first + stretch);
                    for (row, partial) in (top..task.rows.end).zip(&mut partial[..band_rows]) {
                        let (bytes, rest) = weights.row(row)[first * len..].split_at((end - first) * len);
                        // SAFETY: the input has as many superblocks as the row, and a tile's worth of tokens after any.
                        let mut sums = unsafe { M::whole::<TOKENS>(b, bytes, input.add(first * stride), stride, lead) };
                        for token in 0..if first > 0 { TOKENS } else { 0 } {
                            sums[token] = sums[token] + partial[token];
                        }
                        if end < whole {
                            *partial = sums;
                            continue;
                        }
                        if F::TYPE.block_len() < SUPERBLOCK && !rest.is_empty() {
                            read_ahead(rest, lead);
                            // SAFETY: as above.
                            M::add_superblock(b, rest, unsafe { &*input.add(whole * stride).cast() }, &mut sums);
                        }
                        for (token, sum) in tokens.iter().zip(sums) {
                            // SAFETY: the row lies in the output, and is this task's to write.
                            unsafe { token.output().add(row).write_unaligned(sum.sum_lanes()) };
                        }
                    }
                    if end == whole {
                        break;
                    }
                    first = end;
                }
            }
        },
    );
}

/// Adds each token's integer dot products with an octet of groups to its sum, with both sides' factors.
///
/// The last argument gives those dot products, from the token's number and its starts.
macro_rules! add_octet {
    ($format:ty, $b:ident, $bytes:ident, $octet:expr, $input:ident, $sums:ident, |$token:ident, $starts:ident| $dots:expr) => {{
        let (scales, biases) = (<$format>::scales($b, $bytes, $octet), <$format>::biases($b, $bytes, $octet));
        for $token in 0..$sums.len() {
            let (input, sum) = (&$input[$token].octets[$octet], &mut $sums[$token]);
            if <<$format as Format>::Coding as $crate::matmul::formats::Coding>::BIASED {
                *sum = $b.mul_add(biases, $b.load_eight(&input.sums), *sum);
            }
            let $starts = &input.starts;
            *sum = $b.mul_add($dots, scales * $b.load_eight(&input.scales), *sum);
        }
    }};
}
use add_octet;
