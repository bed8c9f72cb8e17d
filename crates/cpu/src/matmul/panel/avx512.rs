//! Tiles of 32 rows by six tokens with AVX-512 VNNI. Twelve registers hold the integer sums, and twelve the `f32` ones.

use super::microkernel::{Microkernel, Square, Tile};
use super::{CODE_WORDS, superblock_words};
use crate::Isa;
use crate::matmul::formats::{Coding, PART, SUPERBLOCK};
use crate::matmul::input::{Grid, Superblock, x86::in_lines};
use crate::matmul::x86::{for_each_word, group_offset, offset, word_offset};
use crate::simd::{Avx512, Simd};
use bytemuck::cast;
use std::arch::asm;
use std::arch::x86_64::*;

pub const ROWS: usize = 32;
/// These CPUs have at least 512 KiB in the second level.
pub const BLOCK_ROWS: usize = 256;

impl Microkernel for Avx512 {
    const BLOCK_ROWS: usize = BLOCK_ROWS;

    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
        in_lines::<Avx512, C, true>(isa, values, grid, superblock);
    }

    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut Square<Self>) {
        for row in square.iter_mut().filter(|_| C::OFFSET.is_none()) {
            // SAFETY: `self` proves the instructions.
            row.0 = unsafe { _mm512_xor_ps(row.0, cast([128u8; 64])) };
        }
        self.transpose(square);
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, operands: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe { tile::<C, TOKENS>(operands, &mut *sums.cast()) }
    }
}

/// Stops the compiler from starting later loads first, for which there are too few registers.
#[inline]
#[target_feature(enable = "avx512f")]
pub fn settled(mut sum: __m512i) -> __m512i {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {} */", inout(zmm_reg) sum, options(nostack, preserves_flags)) };
    sum
}

/// One group's dot products.
///
/// # Safety
/// The CPU has AVX-512 VNNI, and `panel` is a superblock of a panel, which has the group.
#[inline(always)]
pub unsafe fn dot_group<C: Coding, const TOKENS: usize>(
    panel: *const f32,
    input: &[Superblock; TOKENS],
    group: usize,
) -> [[__m512i; 2]; TOKENS] {
    // SAFETY: the caller's promise.
    unsafe {
        let weights = panel.add(group * C::GROUP / 4 * ROWS).cast::<[__m512i; 2]>();
        let mut totals = [[_mm512_setzero_si512(); 2]; TOKENS];
        if offset::<C>(true) != 0 {
            for (totals, input) in totals.iter_mut().zip(input) {
                *totals = [_mm512_set1_epi32(input.octets.get_unchecked(group / 8).starts[group % 8]); 2];
            }
        }
        let codes = input.as_ptr().byte_add(group_offset::<C>(group));
        for_each_word!(word in C => {
            let weights = *weights.add(word);
            for (token, totals) in totals.iter_mut().enumerate() {
                let four = _mm512_set1_epi32(*codes.add(token).byte_add(word_offset::<C>(true, word)).cast());
                totals[0] = settled(_mm512_dpbusd_epi32(totals[0], weights[0], four));
                totals[1] = settled(_mm512_dpbusd_epi32(totals[1], weights[1], four));
            }
        });
        totals
    }
}

#[inline(never)]
#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, out: &mut [[__m512; 2]; TOKENS]) {
    let Tile { mut panel, mut input, input_stride, mut parts, .. } = tile;
    let mut sums = [[_mm512_setzero_ps(); 2]; TOKENS];
    while parts > 0 {
        for group in 0..parts.min(SUPERBLOCK / PART) * C::OCTETS {
            let (octet, lane) = (group / 8, group % 8);
            // SAFETY: the panel and the input have this group, as `Microkernel::tile`'s caller promises.
            unsafe {
                let input = &*input.cast::<[Superblock; TOKENS]>();
                let mut totals = dot_group::<C, TOKENS>(panel, input, group);
                let factors = panel.add((CODE_WORDS + 16 * octet + lane) * ROWS).cast::<[__m512; 2]>();
                let (scales, biases) = (*factors, *factors.add(8));
                let octets = |token: usize| input[token].octets.get_unchecked(octet);
                // Each step is done for all the sums before the next, so that little waits. The token's scale comes first,
                // since only that one is known to be too small for an overflow.
                for (token, totals) in totals.iter_mut().enumerate() {
                    let own_scale = _mm512_set1_ps(octets(token).scales[lane]);
                    for total in totals {
                        *total = settled(cast(_mm512_mul_ps(_mm512_cvtepi32_ps(*total), own_scale)));
                    }
                }
                for (sums, totals) in sums.iter_mut().zip(totals) {
                    for half in 0..2 {
                        sums[half] = cast(settled(cast(_mm512_fmadd_ps(cast(totals[half]), scales[half], sums[half]))));
                    }
                }
                for (token, sums) in sums.iter_mut().enumerate().filter(|_| C::BIASED) {
                    let own_sum = _mm512_set1_ps(octets(token).sums[lane]);
                    for half in 0..2 {
                        sums[half] = cast(settled(cast(_mm512_fmadd_ps(biases[half], own_sum, sums[half]))));
                    }
                }
            }
        }
        panel = panel.wrapping_add(superblock_words::<C>() * ROWS);
        input = input.wrapping_add(input_stride);
        parts = parts.saturating_sub(SUPERBLOCK / PART);
    }
    *out = sums;
}
