//! Turns a tile's sums into six results for each token, and writes them.

use super::tile::Sums;
use super::{ROWS, TOKENS};
use crate::matmul::arm::Products;
use crate::matmul::arm::registers::{unrolled, zip_halves};
use crate::simd::prefetch_at;
use bytemuck::{Zeroable, cast};
use std::arch::aarch64::*;
use std::ops::Range;

#[derive(Clone)]
pub struct Results {
    /// For each token. Places past the last one repeat it.
    pub outputs: [*mut f32; TOKENS],
    pub tokens: usize,
    /// From the next strip's first row to the end of those to write.
    pub rows: Range<usize>,
    pub add: bool,
}

impl Results {
    /// Asks for the place of the next strip's results.
    #[inline(always)]
    pub fn prefetch<const WIDTH: usize>(&self) {
        for output in &self.outputs[..2 * WIDTH] {
            prefetch_at::<{ (ROWS - 2) * size_of::<f32>() }>(output.wrapping_add(self.rows.start).cast());
        }
    }
}

/// # Safety
/// The outputs have the rows.
#[inline(always)]
pub unsafe fn emit<P: Products, const WIDTH: usize>(sums: Sums, results: &Results) {
    let Results { outputs, tokens, ref rows, add } = *results;
    // SAFETY: the caller's promise, and the target has NEON.
    unsafe {
        // Each token's first four rows, and its last two.
        let mut by_token = [(float32x4_t::zeroed(), float32x2_t::zeroed()); TOKENS];
        unrolled!(j < WIDTH => {
            // Two tokens' sums for a pair of rows, token by token.
            let [a, b, c] = sums.map(|pair| match j % 2 {
                _ if P::PAIRS_ROWS => vzip1q_f32(pair[j], vextq_f32::<2>(pair[j], pair[j])),
                0 => vzip1q_f32(pair[j / 2 * 2], pair[j / 2 * 2 + 1]),
                _ => vzip2q_f32(pair[j / 2 * 2], pair[j / 2 * 2 + 1]),
            });
            let [first, second] = match P::PAIRS_ROWS {
                true => [vuzp1q_f32(sums[0][j], sums[1][j]), vuzp2q_f32(sums[0][j], sums[1][j])],
                false => zip_halves(a, b),
            };
            (by_token[2 * j], by_token[2 * j + 1]) = ((first, vget_low_f32(c)), (second, vget_high_f32(c)));
        });
        if tokens < 2 * WIDTH || rows.len() < ROWS {
            // Given the array itself, the compiler would store it for every tile.
            let [a, b, c, d, e, f, g, h] = by_token;
            return emit_edge([a, b, c, d, e, f, g, h], results.clone());
        }
        for token in 0..2 * WIDTH {
            let ((mut first, mut last), out) = (by_token[token], outputs[token].add(rows.start));
            let (first_out, last_out) = (out.cast::<float32x4_t>(), out.add(4).cast::<float32x2_t>());
            if add {
                (first, last) =
                    (vaddq_f32(first, first_out.read_unaligned()), vadd_f32(last, last_out.read_unaligned()));
            }
            first_out.write_unaligned(first);
            last_out.write_unaligned(last);
        }
    }
}

#[cold]
#[inline(never)]
unsafe fn emit_edge(by_token: [(float32x4_t, float32x2_t); TOKENS], Results { outputs, tokens, rows, add }: Results) {
    for (output, (first, last)) in outputs[..tokens].iter().zip(by_token) {
        let ([a, b, c, d], [e, f]): ([f32; 4], [f32; 2]) = (cast(first), cast(last));
        for (row, sum) in rows.clone().zip([a, b, c, d, e, f]) {
            // SAFETY: the caller's promise.
            unsafe { output.add(row).write_unaligned(if add { sum + output.add(row).read_unaligned() } else { sum }) };
        }
    }
}
