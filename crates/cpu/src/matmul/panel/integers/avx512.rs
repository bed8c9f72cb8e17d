//! The tile in 512-bit registers, which hold a superblock's totals.

use super::{Integers, MINIMUM_UNIT, MINIMUMS, Summing, UNIT, has_minimums, narrow_sums};
use crate::Isa;
use crate::matmul::formats::{Coding, SUPERBLOCK};
use crate::matmul::input::{Grid, Superblock};
use crate::matmul::panel::avx512::{ROWS, dot_group, settled};
use crate::matmul::panel::microkernel::{Microkernel, Square, Tile};
use crate::matmul::panel::{CODE_WORDS, superblock_words};
use crate::simd::Avx512;
use bytemuck::cast;
use std::arch::x86_64::*;

impl Microkernel for Integers<Avx512> {
    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
        if has_minimums::<C>() {
            Avx512::quantize::<Summing>(isa, values, grid.undivided(), superblock);
            narrow_sums(superblock);
        } else {
            Avx512::quantize::<C>(isa, values, grid.undivided(), superblock);
        }
    }

    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut Square<Self>) {
        self.0.arrange::<C>(square);
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, operands: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe { tile::<C, TOKENS>(operands, &mut *sums.cast()) }
    }
}

/// There are no registers for `sums`, which change only once in a superblock.
#[inline(never)]
#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, sums: &mut [[__m512; 2]; TOKENS]) {
    for superblock in 0..tile.parts / 8 {
        // SAFETY: the panel and the input have this superblock, as `Microkernel::tile`'s caller promises.
        unsafe {
            let panel = tile.panel.add(superblock * superblock_words::<C>() * ROWS);
            let input = &*tile.input.add(superblock * tile.input_stride).cast::<[Superblock; TOKENS]>();
            let line = |word: usize| *panel.add((CODE_WORDS + word) * ROWS).cast::<[__m512i; 2]>();
            let mut totals = [[_mm512_setzero_si512(); 2]; TOKENS];
            for group in 0..SUPERBLOCK / C::GROUP {
                let (dots, scales) = (dot_group::<C, TOKENS>(panel, input, group), line(group / 8 * 16 + group % 8));
                for (totals, dots) in totals.iter_mut().zip(dots) {
                    for half in 0..2 {
                        totals[half] =
                            settled(_mm512_add_epi32(totals[half], _mm512_mullo_epi32(dots[half], scales[half])));
                    }
                }
            }
            for ((sums, totals), input) in std::hint::black_box(&mut *sums).iter_mut().zip(totals).zip(input) {
                let Superblock { octets: [factors, _], .. } = input;
                for half in 0..2 {
                    let mut value = _mm512_mul_ps(_mm512_cvtepi32_ps(totals[half]), cast(line(UNIT)[half]));
                    if has_minimums::<C>() {
                        let mut minus = _mm512_setzero_si512();
                        for pair in 0..4 {
                            minus = _mm512_dpwssd_epi32(
                                minus,
                                line(MINIMUMS + pair)[half],
                                _mm512_set1_epi32(factors.starts[pair]),
                            );
                        }
                        value = _mm512_fmadd_ps(_mm512_cvtepi32_ps(minus), cast(line(MINIMUM_UNIT)[half]), value);
                    }
                    sums[half] = _mm512_fmadd_ps(value, _mm512_set1_ps(factors.scales[0]), sums[half]);
                }
            }
        }
    }
}
