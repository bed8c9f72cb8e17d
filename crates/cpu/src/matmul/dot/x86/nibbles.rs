//! The method for parts that are 16 bytes of nibbles. Interleaving those takes half the shuffles that their codes would.
//!
//! ```text
//! vector i   | word i of part 0 | word i of part 1 | ... | word i of part 7 |     low nibbles; high ones are word i + 4
//! ```

use super::{Method, add_octet};
use crate::Isa;
use crate::matmul::formats::{Coding, Format, PART};
use crate::matmul::input::{Grid, Quantizer, Superblock, x86::in_order};
use crate::matmul::x86::{add, finish, interleave, products};
use crate::simd::{Bytes, F32x8, X86};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::x86_64::*;

pub struct Nibbles;

impl<B: X86, F: Format> Method<B, F> for Nibbles {
    const QUANTIZE: Quantizer = by_word::<F::Coding>;

    #[inline(always)]
    fn add_superblock<const TOKENS: usize>(
        b: B,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    ) {
        let (start, stride, table) = const { F::LAYOUT.nibbles() };
        // SAFETY: `b` proves the instructions.
        unsafe {
            macro_rules! part {
                ($part:expr) => {
                    match bytes.len() > F::TYPE.row_bytes($part * PART) {
                        true => pod_read_unaligned(&bytes[start + $part * stride..][..16]),
                        false => _mm_setzero_si128(),
                    }
                };
            }
            macro_rules! pairs {
                ($($part:literal)*) => {[$(_mm256_setr_m128i(part!($part), part!($part + 4))),*]};
            }
            let words = interleave(pairs!(0 1 2 3));
            let mut totals = [_mm256_setzero_si256(); TOKENS];
            macro_rules! vectors {
                ($($vector:literal)*) => {$(
                    let nibbles = b.field(words[$vector % 4], $vector / 4 * 4, 4, 0);
                    let codes = if let Some(table) = &table { b.lookup(table, nibbles) } else { nibbles };
                    for token in 0..TOKENS {
                        let values = cast::<_, [__m256i; 8]>(input[token].codes)[$vector];
                        totals[token] = add::<F::Coding>(totals[token], products::<F::Coding>(codes, values));
                    }
                )*};
            }
            vectors!(0 4 1 5 2 6 3 7);
            add_octet!(F, b, bytes, 0, input, sums, |token, starts| finish::<F::Coding>(totals[token], starts));
        }
    }
}

fn by_word<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    in_order::<C>(isa, values, grid, superblock, |vector, lane| 8 * lane + vector);
}
