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
use crate::matmul::input::{Quantizer, Superblock};
use crate::matmul::kernel::{Kernel, Task};
use crate::simd::{Bytes, F32x8, Floats, Simd, X86};

pub trait Method<B: X86, F: Format> {
    const QUANTIZE: Quantizer;

    /// Adds a superblock of weights, which may be short, to sums whose lanes add up to each token's dot product.
    fn add_superblock<const TOKENS: usize>(
        b: B,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    );

    /// Such sums for some whole superblocks.
    ///
    /// # Safety
    /// The input has `TOKENS` superblocks at every `stride`, for each of the weights'.
    #[inline(always)]
    unsafe fn whole<const TOKENS: usize>(
        b: B,
        mut row: &[u8],
        mut input: *const Superblock,
        stride: usize,
    ) -> [F32x8; TOKENS] {
        let mut sums = [b.splat(0.0); TOKENS];
        while let Some(bytes) = row.split_off(..F::TYPE.row_bytes(SUPERBLOCK)) {
            read_ahead(bytes);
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
    Kernel { quantize: Some(M::QUANTIZE), cut, multiply, twin: None }
}

/// For a task of at most `TOKENS` tokens.
fn rows<M: Method<B, F>, B: X86, F: Format, const TOKENS: usize>(task: &Task) {
    let b = B::of(task.isa);
    b.vectors().enable(
        #[inline(always)]
        move || {
            let (tokens, weights, whole) = (task.own_tokens(), task.weights, task.product.depth / SUPERBLOCK);
            let (input, stride) = (task.input.from(0, task.tokens.start).as_ptr(), task.input.stride());
            for row in task.rows.clone() {
                let (bytes, rest) = weights.row(row).split_at(whole * F::TYPE.row_bytes(SUPERBLOCK));
                // SAFETY: the input has as many superblocks as the row, and a tile's worth of tokens after any one.
                let mut sums = unsafe { M::whole::<TOKENS>(b, bytes, input, stride) };
                if F::TYPE.block_len() < SUPERBLOCK && !rest.is_empty() {
                    read_ahead(rest);
                    // SAFETY: as above.
                    M::add_superblock(b, rest, unsafe { &*input.add(whole * stride).cast() }, &mut sums);
                }
                for (token, sum) in tokens.iter().zip(sums) {
                    // SAFETY: the row lies in the output, and is this task's to write.
                    unsafe { token.output().add(row).write_unaligned(sum.sum_lanes()) };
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
