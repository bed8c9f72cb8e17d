//! The tile in 256-bit registers. A group's sums are 16-bit, and the `vpmaddwd` that widens them also scales them.

use super::{Integers, MINIMUM_UNIT, MINIMUMS, Summing, UNIT, has_minimums, narrow_sums};
use crate::Isa;
use crate::matmul::formats::{Coding, PART, SUPERBLOCK};
use crate::matmul::input::{Grid, Superblock, x86::in_sequence};
use crate::matmul::panel::avx2::{ROWS, add_group, for_each_group, narrow_step};
use crate::matmul::panel::microkernel::{Microkernel, Tile};
use crate::matmul::panel::{CODE_WORDS, superblock_words};
use crate::simd::Avx2;
use bytemuck::{Zeroable, cast};
use std::arch::x86_64::*;

impl Microkernel for Integers<Avx2> {
    const PREFETCHES_INPUT: bool = Avx2::PREFETCHES_INPUT;

    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
        if has_minimums::<C>() {
            in_sequence::<Avx2, Summing, true>(isa, values, grid.undivided(), superblock);
            narrow_sums(superblock);
        } else {
            Avx2::quantize::<C>(isa, values, grid.undivided(), superblock);
        }
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, operands: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe { tile::<C, TOKENS>(operands, &mut *sums.cast()) }
    }
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, sums: &mut [[__m256; 2]; TOKENS]) {
    const PARTS: usize = SUPERBLOCK / PART;
    for superblock in 0..tile.parts / PARTS {
        // SAFETY: the panel and the input have this superblock, as `Microkernel::tile`'s caller promises.
        unsafe {
            let panel = tile.panel.add(superblock * superblock_words::<C>() * ROWS);
            let input = tile.input.add(superblock * tile.input_stride);
            let mut totals = [[__m256i::zeroed(); 2]; TOKENS];
            let in_memory = totals.as_mut_ptr();
            for_each_group::<C>(Tile { panel, input, parts: PARTS, ..tile }, |group| {
                add_group!(C, TOKENS, group, in_memory, starts: !has_minimums::<C>(),
                    step: narrow_step!(),
                    scale: lines!(
                        "vpmaddwd \\low, \\low, ymm12", "vpmaddwd \\high, \\high, ymm13",
                        "vpaddd \\low, \\low, [{sums} + \\token * 64]", "vpaddd \\high, \\high, [{sums} + \\token * 64 + 32]"
                    ),
                )
            });
            let line = |word: usize| *panel.add((CODE_WORDS + word) * ROWS).cast::<[__m256i; 2]>();
            for ((sums, totals), input) in sums.iter_mut().zip(totals).zip(&*input.cast::<[Superblock; TOKENS]>()) {
                let Superblock { octets: [factors, _], .. } = input;
                for half in 0..2 {
                    let mut value = _mm256_mul_ps(_mm256_cvtepi32_ps(totals[half]), cast(line(UNIT)[half]));
                    if has_minimums::<C>() {
                        let two = |i: usize| {
                            _mm256_madd_epi16(line(MINIMUMS + i)[half], _mm256_set1_epi32(factors.starts[i]))
                        };
                        let minus =
                            _mm256_add_epi32(_mm256_add_epi32(two(0), two(1)), _mm256_add_epi32(two(2), two(3)));
                        value = _mm256_fmadd_ps(_mm256_cvtepi32_ps(minus), cast(line(MINIMUM_UNIT)[half]), value);
                    }
                    sums[half] = _mm256_fmadd_ps(value, _mm256_set1_ps(factors.scales[0]), sums[half]);
                }
            }
        }
    }
}
